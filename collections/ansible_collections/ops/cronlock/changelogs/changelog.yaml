---
ancestor: null
releases:
  1.0.0:
    release_date: "2026-12-25"
    changes:
      release_summary: >-
        The guards solo and cronlock, modules to manage, adopt, verify and inspect guarded jobs, the role cronlock,
        and playbooks to roll out, audit, pause, resume, run and stop.
  1.1.0:
    release_date: "2026-12-26"
    changes:
      release_summary: >-
        Jobs that must not be lost, tools for whoever is on call, a road from plain crontabs to managed jobs, and
        support for cronie. Upgrade every controller, as a checkout of 1.0.0 puts its own guards back, and those refuse a
        line that has a new option.
      minor_changes:
        - Jobs take ``timezone``, ``catch_up``, ``retries``, ``retry_delay``, ``rerun_if_lost``, ``lock_group``,
          ``release_on_exit``, ``output`` and ``ping``. Durations may have units, and the role has
          ``cronlock_job_defaults``.
        - Each job has a ``state``, such as ``missed`` or ``lost``, and a metric by which one alert rule fits all jobs.
        - The role installs ``cronctl``, which lists, shows, runs, stops, pauses and resumes a host's jobs.
        - Many jobs can be paused at once with a reason, waited for, and resumed by that reason. A missed tick can be run
          by hand, once.
        - The audit leads with problems, and has one row for each job across the fleet.
        - The audit shows what adoption would take or leave, and commands that could be fleet jobs. Verification warns of a
          missing program, a script that run-parts skips, and a ``CRON_TZ`` that cron ignores.
        - The playbook ``adopt`` guards or restores a whole fleet's lines, and ``export`` writes them as the role's variables.
        - A job's ``replaces`` names the entries whose place it takes.
        - With ``cronlock_merge_jobs``, the role adds up every ``cronlock_jobs_*`` list of a host and its groups.
        - The role does its usual work in one task, so rollouts are quicker, and refuses a bad job before it installs
          anything.
        - The action groups ``ops.cronlock.entries`` and ``ops.cronlock.tables`` serve ``module_defaults``.
      bugfixes:
        - Adoption leaves a line that a guard would harm, such as a script that looks for its own copies, or Laravel's
          scheduler. ``cron_guarded`` and verification warn of one.
        - A newly adopted line's leading ``sleep`` holds no lock, and ``job`` and ``sleep 30; job`` share one. To correct a
          pair that is adopted already, restore it and adopt it again.
        - "``state: absent`` removes an adopted line by its name. Adopting a line again under the other guard is refused,
          where it did nothing."
        - A user's table is no longer erased on a cronie that keeps its tables elsewhere. An unknown cron is refused.
        - A task no longer removes a line that may be another job, and warns of each move or removal that it did not
          name. In particular, a job of one ``job_set`` leaves another set's job of that name alone.
        - A network split no longer lets a job run on both sides. Hosts must now reach a majority of the sentinels, or
          set ``SENTINEL_MAJORITY=no``.
        - On a host with thousands of processes, one that has left its job's process group no longer outlives a lease that
          cannot be renewed.
        - A fleet job follows a ``TZ`` in cron's own environment, and its ``timeout=auto`` ends before the next tick
          however late it started. An unknown zone is an error.
        - Verification fails a job whose account or home keeps cron from starting it.
        - The installer works under Mitogen, and tries new guards before it uses them.
        - Both guards run a job whose line closes a standard stream, and ``cronlock --lock-children`` needs no name.
        - A run's duration on its host leaves out the wait for a Redis that does not answer when the run ends.
        - A job has metrics from the moment it is applied. More kinds of secret are masked, in mail too.
  1.1.1:
    release_date: "2026-12-30"
    changes:
      release_summary: A fix for fleet jobs on a network that drops packets, and slightly quicker tasks.
      bugfixes:
        - A request that ``cronlock`` had given up on could reach Redis once the network was back. It then took the lock
          for a lease, and used up a tick that nobody ran, so that it was not caught up either.
        - A fleet job with ``catch_up`` that lost its lease while it waited for its ``lock_group`` could use up its tick
          without running, if the group came free at that moment.
  2.0.0:
    release_date: "2026-12-31"
    changes:
      release_summary: >-
        An outcome on record for every tick, reruns and backfills, pauses for a whole fleet, jobs that follow others, and
        guards that a job cannot find. To upgrade, first bring any host that has the guards of 1.0.0 to 1.1.1. Then
        upgrade every controller, and apply or adopt the jobs again. Running jobs are not disturbed, and all that 1.0.0
        and 1.1.1 stored still opens.
      major_changes:
        - Each job has a ledger of its last 1,000 ticks, which follows it through edits and renames. ``cronctl ticks``,
          ``ticks`` in ``cron_guarded_info`` and the audit's strip show it. A job with ``catch_up``, ``after`` or ``ping``
          tells of missed ticks at a later launch.
        - "``cronctl run --tick`` runs a past tick, with ``--again`` even if it has started, and ``cronctl backfill`` fills a
          gap. ``cron_guarded_control`` and the playbooks ``run_now`` and ``backfill`` do the same."
        - "``cronctl pause --fleet``, or ``scope: fleet``, pauses a fleet job on unreachable and new hosts too."
        - A job with ``after`` starts its tick once the jobs that it names have succeeded.
      breaking_changes:
        - A managed job that claims its ticks runs once in each hour, day, week or month of its schedule. After an edit of
          its schedule or zone, a tick in a period that has had its run is ``superseded``. Stop pausing for such edits,
          once every host is upgraded. If you want the second run, use ``cronctl run --tick`` with ``--again``.
        - The playbook ``pause`` also pauses a fleet job in Redis, for every host, unless ``--limit`` or ``cronlock_hosts``
          leaves hosts out. Set ``cronlock_scope=host`` for the old reach. Lift such a pause with the playbook ``resume``
          on all hosts, or with ``cronctl resume --fleet``. Hosts with older guards do not know of it.
        - The playbooks ``pause``, ``resume``, ``run_now`` and ``stop`` print one summary, and fail in that last task. A name
          that no host has changes nothing, and a pause fails if no host could tell Redis. Have scripts read the exit code,
          or call ``cron_guarded_control``, in place of reading the output of tasks.
        - A change of Redis, its database or its prefix is refused unless the fleet jobs are idle and paused for the
          fleet. Pause, roll out and resume, or set ``cronlock_old_redis`` to ``gone`` or ``same_data`` for that run.
        - A run by hand that names no tick is refused if the command uses ``CRONLOCK_TICK`` with no default. Give
          ``--tick``, or write a default, as in ``${CRONLOCK_TICK:-$(date +%s)}``.
        - "``--missed`` and ``missed: true`` take the latest missed tick however old it is, so a second call runs the one
          before, where it was refused. In a script that may be repeated, name the tick with ``--tick``."
        - Pausing, disabling or removing a job also ends its retries and its wait for a group. To let those finish, wait
          until the job is idle before you pause it.
        - With ``rerun_if_lost``, a run whose guard gets TERM, as at a shutdown, starts again. So does, with ``catch_up``,
          the tick of a job that was waiting for its group. To end either for good, use ``cronctl stop``.
        - A Redis with no append-only file that has started since a tick does not let that tick start, even on time, as
          another host may have run it. Turn on ``appendonly`` as the manual says, or run such a tick by hand.
        - A task refuses a new job whose command is still running under a name that was removed. Wait for that run, or
          rename jobs with ``replaces``.
        - The audit fails if a host lacks a job that the inventory lists. Roll out first, or set
          ``cronlock_audit_inventory=false``.
        - Entries begin with ``exec``, and guards hide their arguments, so that a job cannot find its guard in the
          process list. Apply or adopt the jobs again, with every controller upgraded. Use ``cronctl run`` in place of
          pasting a line. The helpers ``job-watchdog``, ``job-output`` and ``job-ping`` are now ``clk-w``, ``clk-o`` and
          ``clk-p``. A line within 5 bytes of Debian's limit must move into a script.
        - A newly adopted line's lock ends with its command. To give an older line that rule, restore it and adopt it
          again.
        - Lists that the inventory merges belong to the inventory's ``cronlock_job_set``. A play that applies them under
          another set must now set ``cronlock_merge_jobs`` itself.
        - A list that renames a fleet job without ``replaces`` is refused. The message gives the two options to add.
        - A fleet job that has its key from a line that it took over is refused until ``key`` names that, as a new host
          would run it a second time. The message gives the value.
        - A variable of ``job_env`` that looks secret moves from the entry to a file on the host, and stays out of syslog.
          Apply the jobs again, and change any such secret that was exposed. If you copy a ``cron_file`` to another
          machine, have its job read the secret from a file.
        - "``SHELL`` in ``job_env`` chooses the shell that runs the job. Remove it if it names something else."
        - A ping URL that would hide a failure is refused. Correct any that was copied from the manual's push example.
        - "The guards of 1.0.0 are no longer supported beside these: upgrade such a fleet to 1.1.1 first. Leave no
          controller on 1.0.0, as it puts back its own solo, which would run most entries without their newer options.
          Entries and records of 1.0.0 still open, and the original solo and cronlock still share their locks with ours."
        - An unknown flag in a managed or adopted entry is now an error under solo too, and the job does not run. If you
          have edited an entry by hand, apply its job again, or remove the flag.
        - "``cronlock_preflight`` no longer takes the result of ``cron_guarded_info``. In a copy of the playbook
          ``rollout``, register ``cronlock_host`` with ``step: preview``."
      removed_features:
        - "The modules ``cronlock_lines_info`` and ``cron_guarded_export_info``, which were steps of the playbooks, are gone.
          In a playbook of your own, call ``cronlock_host`` in their place: with ``step: preview`` for
          ``cronlock_preflight``, and with ``step: export`` for ``cronlock_export``. To list a host's lines, use
          ``cron_guarded_info``."
      minor_changes:
        - Schedules take ``L`` and ``LW`` as the day, and forms such as ``5L`` and ``1#2`` as the weekday.
        - A job with ``rerun_if_lost`` is launched each minute, and so starts again within a minute of its lock's end.
        - "``stop`` takes ``force``, which frees a job from a host that has vanished, and finds a job that was removed."
        - Output is stored while a run is going, and the playbook ``show`` finds it on any host.
        - "``cronlock_state: unguarded`` leaves the listed jobs to plain cron, and uninstalls."
        - A job keeps 1,100 records in place of 50, and ``replaces`` keeps them too.
        - Exported jobs have better names, and their lines' comments.
        - Whatever installs a guard installs ``cronctl`` too, so ``cron_guarded`` and adoption now do. Another
          program of that name stays, with a warning.
        - A task sends the collection's code only to a host that lacks it, and nothing patches Ansible or Python any more.
          Check mode and an audit unpack that code in the task's temporary folder, and install nothing.
        - A solo entry names its port with ``-port``. Only one with ``timezone`` or ``catch_up`` keeps ``-lock``, so that
          the original solo refuses it if that is installed again.
        - "``cron_guarded_adopt`` returns the same keys with and without ``all_tables``. Only ``backup_file`` still needs a
          named table that was backed up."
        - Export gives a job its table's variables and shell, and the tasks for ``MAILTO`` and secrets. Jobs take
          ``needs_env``. The audit compares a fleet job's variables and ``chdir``.
        - A job is ``stuck`` at the first skip that a leftover process causes.
        - The role names all that ``cronlock_state=absent`` removes, and ``cron_guarded`` returns ``removed``.
      bugfixes:
        - A tick that waits or was missed stays so through an edit, a rename, or a change of user, port or hosts. Neither a
          full disk nor a run under a wrong clock hides a bad night.
        - Members of a ``lock_group`` no longer overlap while it is renamed.
        - A promoted replica no longer passes for a lone server, nor a journal from a slow clock for a whole one.
        - A broken config leaves its tick free, and a host raises no alarm for a tick that it knows to have run elsewhere.
        - A disabled job keeps its pauses. A user without root pauses the jobs that they can.
        - Verification sees a port that a hand-written line gives as ``-lock`` or ``-group-port``.
        - Both guards read ``CRONLOCK_NOW=no`` as no, and a config file cannot set ``NOW`` or ``MISSED``.
        - A container's cron, and its guards, are not taken for the host's.
        - The role takes a ``!vault`` password on every supported ansible-core, and the playbooks gather facts.
        - Under a JSON callback, summaries go to standard error.
        - Pings follow redirects and notice a lost delivery. Export leaves out a self-hosted monitor's URL.
        - The audit no longer resets the count of ``pam_faillock``, and ``US/Eastern`` works without ``tzdata-legacy``.
        - An ACL grants the Redis password, so that it outlasts a change of a user's groups.
        - "``metrics_dir`` may be the node exporter's own folder."
        - Root reads a table that ``cron.allow`` or ``cron.deny`` bars, and a refusal to change it names the cause.
        - One host's second try at a package no longer drops the rest of its batch from a rollout, and the role enables a
          cron unit that has an alias.
        - The advice on ``appendonly``, which could empty a Redis that is in use, gives the safe order.
