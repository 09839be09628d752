import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.dialect import BUSYBOX, CRONIE, DEBIAN
from ansible_collections.ops.cronlock.plugins.module_utils._guard.keys import default_key
from ansible_collections.ops.cronlock.plugins.module_utils._refusal import Refusal

from support.planning import PaperHost, adopt, problems_in, restore


def adopted(text, **options):
    host = PaperHost({"root": text})
    assert adopt(host, "root", **options).skipped == []
    entries = [row.entry for row in host.table("root").rows]
    assert [problem for problem in problems_in(host) if problem.severity == "error"] == []
    restore(host, "root")
    assert host.texts["root"] == text
    return entries


def test_only_the_command_of_an_enabled_line_changes():
    before = "MAILTO=ops\n# note \udcff\n#0 0 * * * off\n  5\t4 * * *\t cd /srv && bin/report 'it''s'%input\n"
    host = PaperHost({"root": before})
    adopt(host, "root")
    assert host.texts["root"] == (
        "MAILTO=ops\n# note \udcff\n#0 0 * * * off\n  5\t4 * * *\t /usr/local/bin/solo -port=64801 "
        r"-name=report-0d199aa9 -adopted -silent $SHELL -c 'cd /srv && bin/report '\''it'\'''\''s'\'''%input"
        "\n"
    )


def test_a_hand_written_solo_line_keeps_its_port_and_flags_and_is_guarded_whole():
    [entry] = adopted("* * * * * cd /srv && /opt/solo -port=3000 -sleep=2 dump | gzip > f\n")
    assert (entry.port, entry.sleep, adopted("@daily solo -port=1 -timeout=9 x\n")[0].timeout) == (3000, "2", "9")
    assert entry.command == "cd /srv && /usr/bin/env dump | gzip > f"
    assert adopted("* * * * * solo -port=3000 'a; b'\n")[0].command == "/bin/sh -c 'a; b'"


def test_a_hand_written_cronlock_line_keeps_its_key_and_settings():
    [entry] = adopted("0 8 * * * CRONLOCK_GRACE=10 cronlock mail 'all users' >/dev/null\n")
    assert (entry.key, entry.settings) == (default_key(["mail", "all users"]), (("CRONLOCK_GRACE", "10"),))
    assert adopted("CRONLOCK_KEY=k\n0 8 * * * cronlock mail $DAY\n")[0].key == "k"


@pytest.mark.parametrize(
    ("text", "ports"),
    [
        ("0 1 * * * dump\n0 2 * * 0 dump\n", 1),
        ("* * * * * worker\n* * * * * worker\n", 2),
        ("DB=a\n0 1 * * * dump\nDB=b\n0 * * * * dump\n", 2),
        ("0 1 * * * mail x%one\n0 * * * * mail x%two\n", 2),
    ],
)
def test_lines_share_a_lock_only_if_they_are_one_job(text, ports):
    assert len({entry.port for entry in adopted(text)}) == ports


def test_hosts_agree_on_the_key_of_one_command():
    [one], [other] = (adopted(f"{start}0 8 * * * mail\n", guard="cronlock") for start in ("", "MAILTO=x\n"))
    assert one.key == other.key != adopted("0 8 * * * mail more\n", guard="cronlock")[0].key


def test_match_picks_the_same_lines_before_and_after():
    host = PaperHost({"root": "@daily dump\n@daily report\n"})
    adopt(host, "root")
    restore(host, "root", match="^@daily dump$")
    assert [bool(row.entry) for row in host.table("root").rows] == [False, True]


def test_a_paused_line_is_not_restored():
    host = PaperHost({"root": "@daily dump\n"})
    adopt(host, "root")
    host.texts["root"] = "#PAUSED " + host.texts["root"]
    with pytest.raises(Refusal, match="resume it first"):
        restore(host, "root")


def test_exclusive_spares_an_adopted_line_and_a_task_can_take_it_over():
    host = PaperHost({"root": "@daily dump\n"})
    adopt(host, "root")
    [port] = host.ports().values()
    assert host.apply(jobs=[], exclusive=True).changes == []
    host.entry(special_time="daily")
    assert host.ports() == {"backup": port}


@pytest.mark.parametrize(
    ("dialect", "text", "reason"),
    [
        (DEBIAN, "@daily flock -n /run/l dump\n", "already uses flock"),
        (DEBIAN, f"@daily {'x' * 950}\n", "too long"),
        (DEBIAN, "@daily dump", "no newline"),
        (DEBIAN, "@daily dump\r\n", "carriage return"),
        (DEBIAN, "@daily dump\nFOO=\n", "cron does not run it"),
        (DEBIAN, "@daily pgrep -f worker || worker\n", "process list"),
        (DEBIAN, "@daily nice solo -port=3000 dump\n", "started by another program"),
        (DEBIAN, "@daily solo -port=$P dump\n", "no fixed port"),
        (DEBIAN, "@daily solo -port=3000 -timeout=1m dump\n", "-timeout=1m"),
        (DEBIAN, "@daily solo -port=3000 a\n@daily solo -port=3000 b\n", "would share port 3000"),
        (DEBIAN, "@daily cronlock dump $DAY\n", "no fixed port or key"),
        (DEBIAN, "@daily CRONLOCK_AUTH=pw cronlock dump\n", "password"),
        (DEBIAN, "@daily . /srv/env; cronlock dump\n", "'.' runs before its guard"),
        (DEBIAN, "@daily CRONLOCK_DB=$N cronlock dump\n", "only a shell"),
        (DEBIAN, "@daily test -f /data && cronlock dump\n", "'test' runs before its guard"),
        (DEBIAN, "@daily sleep 30; solo -port=3000 dump\n", "'sleep' runs before its guard"),
        (DEBIAN, "@daily solo -port=3000 -timeout=9 dump || alert\n", "timeout would grow"),
        (DEBIAN, "CRONLOCK_TIMEOUT=9\n@daily cronlock dump || alert\n", "timeout would grow"),
        (DEBIAN, "* * * * * CRONLOCK_GRACE=3600 cronlock dump\n", "spaces out its runs"),
        (CRONIE, "@daily -n dump\n", "option to cronie"),
        (CRONIE, "1~5 * * * * cronlock dump\n", "ticks"),
        (BUSYBOX, "@daily dump # nightly\n", "'#'"),
    ],
)
def test_a_line_that_cannot_be_adopted_safely_stays_with_its_reason(dialect, text, reason):
    host = PaperHost({"root": text}, dialect)
    assert reason in adopt(host, "root").skipped[0][1]
    assert host.texts["root"] == text
