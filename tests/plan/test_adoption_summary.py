"""What ops.cronlock.adopt prints."""

from ansible_collections.ops.cronlock.plugins.plugin_utils._adoption import read_outcomes, render

SPOOL = "/var/spool/cron/crontabs/root"


def line(command, number=1, file=SPOOL, **more):
    return {"user": "root", "schedule": "@daily", "file": file, "line": number, "command": command, **more}


def result(changed=(), **more):
    empty = {"skipped_lines": [], "skipped_tables": [], "unreadable": []}
    return {"changed_lines": changed, "jobs": changed, **empty, **more}


def test_what_hosts_share_is_said_once_wherever_it_stands_in_their_tables():
    left = {"skipped_tables": [{"file": "/etc/cron.d/php", "reason": "a package owns it"}]}
    results = {
        "db": result([line("dump", file="/etc/cron.d/db", name="dump-1")], unreadable=["cannot read x"], **left),
        "web1": result([line("tidy", 3, name="tidy-1")], skipped_lines=[line("flock a b", reason="why: cure")], **left),
        "web2": result([line("tidy", 7, "/var/spool/cron/root", name="tidy-1")], jobs=[line("old", 1)], **left),
    }
    assert render(read_outcomes(results), is_restoring=False, check_mode=True).splitlines() == [
        "Would take 3 lines on 3 hosts. Would leave 1 line and 3 whole files. 1 line had been adopted before.",
        "",
        "On all 3 hosts",
        "  LEAVE   /etc/cron.d/php",
        "            a package owns it",
        "",
        "On web1, web2",
        "  TAKE    root  @daily  tidy  (tidy-1)",
        "",
        "On db",
        "  TAKE    root in /etc/cron.d/db  @daily  dump  (dump-1)",
        "  UNREAD  cannot read x",
        "",
        "On web1",
        "  LEAVE   root  @daily  flock a b",
        "            why: cure",
    ]


def test_a_host_that_failed_or_was_not_reached_is_not_counted_as_done():
    results = {"web1": result([line("tidy", name="tidy-1")]), "web2": {"msg": "no\n route"}, "web3": None}
    text = render(read_outcomes(results), is_restoring=True, check_mode=False)
    assert text.startswith("Restored 1 line on 1 host.") and "On web1\n  RESTORE root" in text
    assert "On web2\n  FAILED  no route" in text and text.endswith("Not reached: web3")


def test_a_long_table_is_cut_short_but_hides_no_line_that_is_left_and_cannot_drive_the_terminal():
    changed = [line(f"job{number} {'x' * 900}", number, name="job") for number in range(500)]
    results = {"web1": result(changed, skipped_lines=[line("echo \x1b[2J", reason="why")])}
    text = render(read_outcomes(results), is_restoring=False, check_mode=False)
    assert "460 more" in text and "echo ?[2J" in text and len(text) < 6000
