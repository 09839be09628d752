---
# The claims of docs/guarantees.md, under its headings: words of the page, and tests that fail if they are false.
# test_guarantees.py checks that the words and the tests exist, and that no row of a table or item of a list lacks one.

A guarded job never overlaps itself:
  A job is stopped before its lock can pass on:
    - the_job_is_gone_before_the_lock_of_a_killed_guard_passes_on
    - a_holder_that_cannot_renew_is_gone_before_its_lease
    - a_stop_reads_no_strangers_process_so_a_crowded_host_cannot_delay_it
    - the_promises_hold_in_any_order_of_events
    - the_guards_pass_a_short_campaign
  sends TERM 6 s before its lease ends, and KILL 1 s before:
    - a_holder_that_cannot_renew_sends_term_and_then_kill_before_its_lease_ends
  A job keeps its lock between `retries`:
    - the_lock_is_kept_between_attempts_until_the_wait_is_ended
  Members of a `lock_group` never overlap each other:
    - a_killed_holder_frees_its_group_only_when_its_job_is_gone
    - a_job_that_loses_the_lease_of_its_group_is_stopped
  A task refuses to change the lock of a job that is running:
    - a_running_job_keeps_its_lock_from_changes_and_from_newcomers
    - a_new_key_is_refused_while_another_host_runs_the_job
  to add its command under a new name:
    - a_running_job_that_is_removed_is_not_added_under_another_name
  until the jobs are paused and idle:
    - a_move_to_another_redis_needs_a_pause_and_holds_a_host_that_is_left_behind
  A run began before its line was guarded:
    - a_run_from_before_its_line_was_guarded_is_not_seen
  "`lock_children`, for a daemon that it starts":
    - a_managed_lock_lasts_until_the_group_is_empty_but_not_for_a_daemon
    - with_lock_children_a_daemon_keeps_the_lock
  what it left in the background is not part of the run:
    - with_release_on_exit_each_tick_starts_a_worker_that_lives_on
  The kernel kills the job's group:
    - the_kernel_ends_the_job_when_guard_and_watchdog_are_killed_together
  a process that left it lives on:
    - a_process_outside_the_group_outlives_a_guard_that_is_killed_with_its_watchdog
  the watchdog has another:
    - the_watchdog_does_not_answer_to_the_guards_name
  solo stays locked:
    - solo_stays_locked_for_a_process_that_its_user_may_not_signal
  a lease that cannot be renewed passes on:
    - a_lease_passes_on_despite_a_process_that_its_user_may_not_signal
  the holder cannot reach it for the next 5 s:
    - after_a_loss_a_newcomer_waits_five_seconds
    - after_a_restart_the_holder_comes_before_a_newcomer
    - a_holder_whose_lock_is_taken_stops_and_leaves_it_alone
  until the holder takes its lease back:
    - a_holder_takes_back_what_redis_lost_with_its_tick_and_fence
    - a_holder_that_is_cut_off_overlaps_the_next_run_until_it_hears
  jumps ahead while the holder is cut off:
    - a_leap_of_the_redis_clock_ends_the_lease_of_a_holder_that_is_cut_off
  Redis evicts the lock while its holder is cut off:
    - a_holder_that_is_cut_off_overlaps_the_next_run_until_it_hears
  when a reset or the original cronlock comes:
    - a_forgotten_holder_gives_way_to_the_original
  a replica is promoted by hand:
    - after_a_promotion_by_hand_both_sides_run_unless_a_replica_must_confirm
  a host that is alive, but cut off:
    - a_reset_leaves_the_holder_ten_seconds
    - a_holder_that_is_cut_off_overlaps_the_next_run_until_it_hears
    - force_frees_a_job_from_a_dead_host_which_keeps_what_it_had_printed
  "`CRONLOCK_ON_LOSS=continue` is set":
    - on_loss_continue_lets_the_job_run_on
  The kernel lacks `CONFIG_PROC_CHILDREN`:
    - the_child_of_a_thread_is_found_on_any_kernel
  A whole machine or container is paused:
    - a_paused_machine_wakes_beside_the_next_run_which_has_the_higher_fence
  a number that rises with each run of a fleet job:
    - fences_rise_and_are_at_least_redis_time
    - a_fence_rises_when_the_state_is_lost

A tick never runs twice:
  a claimed tick does not run again, however late the next launch is:
    - a_slow_host_does_not_repeat_a_tick_however_late
    - launches_that_cron_replays_at_once_run_a_tick_once
    - a_clock_that_is_set_back_by_hours_repeats_no_tick
  runs whenever cron starts it:
    - a_plain_solo_job_runs_at_every_launch_and_its_guard_prints_nothing_of_a_failure
  follow only a failure or a timeout, and end at the next tick:
    - attempts_go_on_until_one_succeeds_and_leave_one_record
    - no_attempt_follows_a_term_or_a_stop
    - no_attempt_starts_after_the_next_tick
  only if its run was lost or cut short by a shutdown, and at most twice:
    - a_run_that_is_going_is_not_taken_for_lost
    - a_tick_that_is_lost_three_times_counts_as_failed
    - a_tick_counts_as_failed_after_its_third_loss
    - a_run_that_a_shutdown_cuts_short_starts_again_and_one_that_is_stopped_does_not
  A person needs `--again`:
    - a_tick_runs_once_and_again_only_when_asked
  In doubt, a tick does not start:
    - a_stock_redis_that_restarts_between_two_hosts_launches_does_not_run_the_tick_again
  "`catch_up` starts one late only if":
    - with_no_journal_a_tick_is_missed_and_that_is_said_once
    - without_proof_a_tick_is_missed_once_and_a_person_can_run_it
  the longest of hour, day, week and month:
    - a_schedules_period_is_the_longest_in_which_it_never_has_two_ticks
  an edit, a rollout half done, a rename and a host from an old image:
    - an_edit_after_the_days_run_does_not_run_the_day_again
    - a_host_with_the_old_line_does_not_catch_up_a_day_that_has_run
    - a_rename_that_moves_h_says_so_and_runs_the_day_on_no_host_again
    - a_change_of_the_hosts_zone_does_not_run_the_day_again
  brings two runs close across periods:
    - an_edit_that_brings_two_runs_close_across_midnight_is_told
  Redis loses the claim of a finished tick:
    - a_flush_or_a_backup_that_is_put_back_lets_a_tick_run_again
  is put back from a backup:
    - a_flush_or_a_backup_that_is_put_back_lets_a_tick_run_again
  names the tick to the guard itself:
    - missed_repeats_a_tick_whose_records_are_lost
  The audit finds these:
    - the_odd_host_is_found
  the schedule or zone of an adopted or hand-written line:
    - an_adopted_line_and_a_plain_solo_job_do_as_cron_does
  is later than its grace period:
    - a_finished_tick_keeps_the_original_out_only_for_the_grace_period
  more than 1,000 ticks late, with `MAX_SKEW` off:
    - the_last_thousand_ticks_are_kept_in_any_order
    - a_host_too_far_off_exits_201_and_claims_nothing
  while its claim cannot be written to disk:
    - with_only_a_timezone_a_tick_whose_claim_cannot_be_stored_runs_at_each_launch

Daylight saving:
  it runs once on both nights, on any cron:
    - each_tick_starts_once_through_the_clock_changes_of_job_and_host
    - a_time_that_the_zone_skips_or_repeats_runs_once
    - under_cron_tz_only_a_job_with_timezone_or_catch_up_runs_once_when_clocks_change
  It runs once, at the jump:
    - a_fleet_job_runs_once_through_a_change_of_clocks
  or busybox crond:
    - busybox_drops_a_time_that_is_skipped_and_starts_one_that_is_repeated
  cronie under `CRON_TZ`:
    - under_cron_tz_only_a_job_with_timezone_or_catch_up_runs_once_when_clocks_change
  and is shown as `missed`:
    - a_time_that_daylight_saving_skips_is_missed_if_cron_does_not_make_up_for_it
  cronie also drops a fixed time:
    - under_cron_tz_only_a_job_with_timezone_or_catch_up_runs_once_when_clocks_change

Every tick has an outcome on record:
  No later run or edit hides it:
    - missed_and_paused_ticks_stay_on_record_when_the_next_has_run
    - a_tick_that_waits_or_was_missed_stays_so_through_any_edit
  It starts after that run:
    - a_tick_waits_for_the_run_before_it_and_counts_one_skip
    - a_tick_that_met_the_previous_run_is_skipped
  "`missed`, once it is 2 minutes old":
    - a_tick_is_missed_once_it_is_two_minutes_old
    - a_launch_that_could_not_start_the_job_is_never_ok
    - real_cron_leaves_a_job_ok_until_it_is_stopped
  It starts when it can:
    - a_tick_that_was_missed_runs_late_and_once
    - a_tick_starts_late_once_and_then_needs_no_redis
  "`missed`, with the holder's name":
    - the_audit_finds_a_member_that_its_group_starves
    - a_member_gives_up_at_its_next_tick_or_its_windows_end_and_names_the_holder
  It starts after `resume`:
    - a_tick_that_fell_in_a_pause_starts_when_the_job_is_resumed
  The job that it follows did not succeed:
    - an_upload_never_sends_yesterdays_dump
  The host died after claiming it:
    - a_destroyed_host_leaves_a_lost_job_that_stop_cannot_stop
    - a_solo_run_that_is_killed_whole_is_lost_until_the_next
  It starts again only with `rerun_if_lost`:
    - a_lost_run_is_reported_and_not_repeated
    - a_tick_whose_host_vanished_starts_again
  Only the latest tick is caught up:
    - only_the_latest_of_many_missed_ticks_runs
  is left to a person:
    - a_run_that_a_shutdown_cuts_short_starts_again_and_one_that_is_stopped_does_not
    - a_tick_from_before_the_job_was_applied_never_runs

What speaks, and when:
  A stranger on the port, an unreachable Redis, a bad setting, a timeout or a lost lease:
    - a_named_job_says_at_once_that_a_stranger_has_its_port
    - an_unreachable_redis_is_201
    - a_bad_setting_is_201_with_one_line_and_nothing_runs
    - a_timeout_ends_every_descendant_even_one_that_ignores_it
    - a_holder_that_cannot_renew_is_gone_before_its_lease
  once, at the fifth skip in a row:
    - a_frozen_solo_guard_without_its_watchdog_is_stuck_until_it_is_stopped
    - a_stuck_job_is_mailed_about_once_and_shows_everywhere
    - one_host_reports_a_stuck_job_once
  Missed ticks, once:
    - missed_ticks_are_told_once_before_the_next_run
    - one_host_of_a_fleet_tells_of_a_missed_tick
  A stopped cron:
    - faults_in_other_peoples_lines_are_warnings
  an ignored file, a missing guard or program:
    - an_entry_that_cannot_run_is_an_error
    - a_stock_host_raises_no_alarm_and_then_just_what_did_not_run_is_found
  an account that PAM refuses:
    - verification_fails_just_the_jobs_that_cron_does_not_start
  at each run of the role:
    - a_rollout_warns_first_and_stops_at_the_first_failed_verification
  No success by the job's deadline:
    - one_rule_fires_for_each_job_that_missed_and_for_no_other
  Each run's start and end, a stuck job, and a launch that could not start its job:
    - a_run_pings_its_start_and_its_exit_code
    - a_skip_sends_nothing_until_the_job_is_stuck
    - a_taken_port_is_a_failure
    - a_redis_that_stays_down_is_a_failure
  once the holder is an hour old:
    - skips_that_cannot_be_counted_are_reported_once_the_holder_is_an_hour_old

What goes unnoticed:
  A job exits 0 without doing its work:
    - a_pipe_whose_first_command_fails_counts_as_a_success
  A job fails and prints nothing:
    - a_plain_solo_job_runs_at_every_launch_and_its_guard_prints_nothing_of_a_failure
  every other tick is skipped:
    - each_solo_launch_leaves_a_syslog_line_a_history_and_metrics
  its metrics with them:
    - no_alert_fires_for_a_host_that_is_no_longer_scraped
  A line is deleted by hand:
    - a_line_that_is_deleted_by_hand_leaves_only_its_metrics
    - a_job_that_a_host_lacks_is_an_error_and_one_that_is_not_listed_a_warning
  which has no ticks:
    - one_rule_fires_for_each_job_that_missed_and_for_no_other

A pause holds:
  nothing new starts by itself:
    - nothing_new_starts_once_a_job_is_halted
  holds on a new host, and through a flush:
    - a_fleet_pause_holds_on_a_new_host_and_through_a_flush_until_a_later_resume

A crash never needs a person:
  A port is free as soon as its holders are gone:
    - the_job_is_gone_before_the_lock_of_a_killed_guard_passes_on
  a lease ends by itself:
    - a_crashed_holder_needs_no_person_and_is_recorded
  a per-minute job runs again within two ticks:
    - timeout_and_lease_follow_the_schedule
    - the_guards_pass_a_short_campaign
  of an hour at most:
    - timeout_and_lease_follow_the_schedule
  a job that hangs:
    - a_stuck_job_is_mailed_about_once_and_shows_everywhere
    - pause_run_stop_and_resume
  a solo guard that is frozen:
    - a_frozen_solo_guard_without_its_watchdog_is_stuck_until_it_is_stopped

Guarding does no harm:
  keeps its command, environment, streams and exit code:
    - a_job_does_what_it_does_in_a_shell
    - adopted_lines_do_what_they_did_and_restoring_gives_back_their_bytes
    - the_job_has_the_callers_environment_and_signal_settings
    - the_job_has_the_callers_streams_and_its_exit_code_is_passed_on
  a process group of its own:
    - the_job_leads_its_own_process_group
  A full disk does not stop it, nor does keeping its output:
    - a_full_or_read_only_disk_never_stops_a_job
    - a_full_disk_costs_only_the_kept_output
    - the_job_writes_on_while_guard_and_watchdog_are_frozen
  a ping never delays it:
    - a_silent_monitor_holds_up_neither_the_job_nor_its_lock_nor_its_caller
  a fleet job does not start while Redis is down:
    - an_unreachable_redis_is_201
  is stopped if its lease runs out:
    - a_holder_that_cannot_renew_is_gone_before_its_lease
  does not start until its claim is on disk:
    - a_claim_that_cannot_be_stored_leaves_the_tick_for_later
  keeps the lock, unless it has `release_on_exit`:
    - a_managed_lock_lasts_until_the_group_is_empty_but_not_for_a_daemon
    - with_release_on_exit_each_tick_starts_a_worker_that_lives_on
  Adoption leaves those that it recognises:
    - only_a_shell_script_that_its_user_can_read_counts_as_a_dispatcher
    - verification_warns_of_guarded_lines_only
  keeps every byte that is not ours:
    - foreign_lines_survive_any_edit
    - odd_lines_keep_their_bytes_and_no_password_shows
    - a_table_that_the_task_has_no_business_in_is_not_even_given_its_final_newline
  A refused task changes no table:
    - one_bad_job_leaves_the_host_untouched
    - a_table_that_crontab_refuses_undoes_the_others
  each table is the old one or the new one:
    - killed_at_any_write
    - a_full_disk
  Tasks of one user take turns:
    - thirty_parallel_writers_give_thirty_entries_on_thirty_ports
  is noticed up to the moment before the write:
    - an_edit_that_comes_while_a_task_writes_is_kept_and_the_task_is_undone

What is not known is never called fine:
  its state is `unknown`:
    - a_redis_that_hangs_leaves_only_fleet_jobs_unknown
    - what_cannot_be_read_is_unknown
  A table that cannot be read is a warning:
    - faults_in_other_peoples_lines_are_warnings
  a host that the audit cannot reach is an error:
    - a_single_host_and_an_unreachable_one
  A task refuses a cron whose rules it does not know:
    - a_cron_that_we_cannot_account_for_is_refused
  A tick whose record may be lost:
    - a_tick_whose_record_may_be_lost_is_unknown
    - what_a_host_knows_first_hand_outlasts_a_redis_that_forgot

Privilege:
  Root does not write behind a folder or link:
    - root_does_not_write_behind_a_users_folder_or_link
  reads a history only if it is a plain file:
    - a_history_that_its_user_swapped_is_not_read
  only as that user:
    - a_program_in_a_users_line_is_never_run_as_root
  No user can forge or block:
    - another_user_can_neither_forge_nor_block
    - a_users_line_cannot_make_root_delete_anothers_metrics
  readable by root and the users whom the config file's ACL names:
    - only_root_and_the_jobs_users_can_read_the_password
  is kept from the job's environment:
    - any_text_can_be_a_key_or_a_password_and_the_job_never_sees_the_password
  Kept output, ping URLs and the secrets in `job_env` are readable by the job's user and root alone:
    - a_secret_reaches_the_job_and_no_crontab_result_log_or_command_line
    - what_cron_mails_what_is_kept_and_what_the_monitor_hears
    - the_file_follows_the_option
  stops the job with a message:
    - a_named_job_says_at_once_that_a_stranger_has_its_port
  which fails verification:
    - a_collision_with_a_line_in_any_table_fails_and_names_both
  Root's jobs can pin a port below 1024:
    - 1024_is_the_lowest_port_for_a_user_and_the_lowest_that_is_assigned
  A user can forge their own records:
    - a_user_can_forge_their_own_history
  can take or reset any lock under the prefix:
    - whoever_can_read_the_password_can_reset_roots_lock
  The task warns:
    - a_link_planted_in_a_shared_metrics_folder_is_not_followed
  Commands show in the process list:
    - any_user_sees_a_jobs_command_in_the_process_list
  what looks like a password hidden:
    - redis_is_not_told_the_secrets_in_a_command
    - odd_lines_keep_their_bytes_and_no_password_shows
  other users' ports cannot be seen:
    - only_root_can_avoid_the_port_of_another_users_line
