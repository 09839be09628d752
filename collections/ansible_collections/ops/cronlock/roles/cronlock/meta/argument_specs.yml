---
argument_specs:
  main:
    short_description: Install cron and its guards, apply guarded jobs, and verify them
    description:
      - Installs and starts cron, installs solo, cronlock and cronctl, applies O(cronlock_jobs), and verifies every
        crontab on the host.
      - Before it writes a fleet job, it takes a lock in Redis as that job's user.
      - It supports check mode, on a fresh host too.
    author: The ops.cronlock maintainers
    options:
      cronlock_state:
        description:
          - V(absent) removes the listed jobs, or the whole set if O(cronlock_exclusive=true). It then removes each
            guard that no crontab calls, and the config file if the role wrote it. Packages stay.
          - V(unguarded) uninstalls in the same way, but keeps the listed jobs, as plain lines that
            M(ansible.builtin.cron) recognises by their names. A job's C(chdir) and C(job_env) become part of its
            command, and its C(H) a fixed time. Nothing then keeps its runs from overlapping.
          - V(unguarded) changes nothing on a host where plain cron would run a listed job differently, and names each.
            That is a fleet job, a paused job, one whose command uses C(CRONLOCK_TICK), C(CRONLOCK_ATTEMPT) or
            C(CRONLOCK_FENCE), and one with C(timezone), C(catch_up), C(retries), C(timeout), C(lock_group), C(ping),
            C(after), a month end or C(output=quiet).
        type: str
        choices: [present, absent, unguarded]
        default: present
      cronlock_jobs:
        description:
          - The jobs, each with the options of M(ops.cronlock.cron_guarded).
          - If the inventory sets this, the playbook C(ops.cronlock.audit) compares it with each host's jobs.
        type: list
        elements: dict
        default: []
      cronlock_merge_jobs:
        description:
          - Add to O(cronlock_jobs) the jobs of every variable named C(cronlock_jobs_*), in the order of the variables'
            names. Each group, and the host, can then have a list under a name of its own.
          - A job that two lists define alike counts once. If they define it differently, the role fails before it
            changes the host.
          - If the inventory turns this on, its lists belong to its O(cronlock_job_set). A call of the role for another
            set takes only the lists that it brings along.
        type: bool
        default: false
        version_added: 1.1.0
      cronlock_job_defaults:
        description:
          - Options for every job of O(cronlock_jobs). A job's own value wins, and a default that cannot apply to a job
            gives way, as C(lease) does for solo.
        type: dict
        default: {}
        version_added: 1.1.0
      cronlock_exclusive:
        description: Remove the entries of O(cronlock_job_set) that are not listed.
        type: bool
        default: false
      cronlock_job_set:
        description: The label on these jobs' entries.
        type: str
        default: default
      cronlock_port_range:
        description: The ports to assign from.
        type: raw
        default: 62000-64999
      cronlock_alert_after:
        description: The skips in a row after which a job reports that it is stuck. Empty means 5.
        type: raw
        default: ""
      cronlock_metrics_dir:
        description: The folder of the Prometheus textfile collector. Empty means no metrics.
        type: str
        default: ""
      cronlock_bin_dir:
        description: Where the guards go. Empty means V(/usr/local/bin) for root, and V(~/.local/bin) otherwise.
        type: str
        default: ""
      cronlock_manage_packages:
        description: Install cron and redis-py where they are missing, on the Debian and Red Hat families.
        type: bool
        default: true
      cronlock_manage_service:
        description: Start cron, and enable it at boot.
        type: bool
        default: true
      cronlock_redis_py:
        description:
          - Where redis-py comes from, on hosts that have a use for it. V(package) is the distribution's
            C(python3-redis), V(pip) is a virtual environment of cronlock's own, and V(auto) tries them in that order.
        type: str
        choices: [auto, package, pip]
        default: auto
      cronlock_pip_args:
        description: What follows C(pip install), to pin a version or name an index.
        type: list
        elements: str
        default: [redis]
      cronlock_redis_host:
        description:
          - The fleet's Redis, or a list of some nodes of a Cluster.
          - Unless this or O(cronlock_redis_sentinels) is set, the role writes no config file.
        type: raw
        default: ""
      cronlock_redis_port: {description: Its port., type: int, default: 6379}
      cronlock_redis_db: {description: Its database., type: int, default: 0}
      cronlock_redis_user: {description: Its ACL user., type: str, default: ""}
      # With no_log, ansible-core before 2.19 refuses a !vault value. No raw value can fail, and so be shown.
      cronlock_redis_password: {description: Its password., type: raw, default: ""}
      cronlock_redis_tls: {description: Connect with TLS., type: bool, default: false}
      cronlock_redis_tls_ca: {description: The path on the host of the CA to trust., type: str, default: ""}
      cronlock_redis_tls_cert: {description: The path on the host of a client certificate., type: str, default: ""}
      cronlock_redis_tls_key: {description: The path on the host of that certificate's key., type: str, default: ""}
      cronlock_redis_sentinels:
        description: The sentinels, each as V(HOST) or V(HOST:PORT).
        type: list
        elements: str
        default: []
      cronlock_redis_sentinel_master: {description: Their name for the master., type: str, default: mymaster}
      cronlock_redis_sentinel_user: {description: Their ACL user., type: str, default: ""}
      cronlock_redis_sentinel_password: {description: Their password., type: raw, default: ""}
      cronlock_settings:
        description: More of cronlock's settings for the config file, such as C(prefix) or C(min_replicas).
        type: dict
        default: {}
      cronlock_config_path:
        description:
          - The config file. Empty means V(/etc/cronlock.conf) for root, and C(cronlock.conf) beside the guard
            otherwise. cronlock looks in only those two places by itself.
        type: str
        default: ""
      cronlock_config_overwrite:
        description: Replace a config file that the role did not write. Otherwise that file is used as it is.
        type: bool
        default: false
      cronlock_old_redis:
        description:
          - A change of Redis, its database or its prefix is refused unless the fleet jobs are idle and paused.
          - V(gone) or V(same_data) allows it without that. Give it for one run, with C(-e).
        type: str
        choices: ["", gone, same_data]
        default: ""
      cronlock_config_readers:
        description: Users who may read the password, besides root and those who have a cronlock job.
        type: list
        elements: str
        default: []
