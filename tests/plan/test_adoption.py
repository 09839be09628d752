import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.dialect import BUSYBOX, CRONIE, DEBIAN
from ansible_collections.ops.cronlock.plugins.module_utils._model.keys import default_key
from ansible_collections.ops.cronlock.plugins.module_utils._model.problems import Refusal

from support.planning import PaperHost, adopt, problems_in, restore


def adopted(text, **options):
    host = PaperHost({"root": text})
    assert adopt(host, "root", **options).skipped == []
    entries = [row.managed_job for row in host.table("root").rows]
    assert [problem for problem in problems_in(host) if problem.severity == "error"] == []
    restore(host, "root")
    assert host.texts["root"] == text
    return entries


def test_only_the_command_of_an_enabled_line_changes():
    before = "MAILTO=ops\n# note \udcff\n#0 0 * * * off\n  5\t4 * * *\t cd /srv && bin/report 'it''s'%input\n"
    host = PaperHost({"root": before})
    adopt(host, "root")
    assert host.texts["root"] == (
        "MAILTO=ops\n# note \udcff\n#0 0 * * * off\n  5\t4 * * *\t exec /usr/local/bin/solo -port=64801 "
        "-name=report-0d199aa9 -adopted -release-on-exit -silent "
        r"$SHELL -c 'cd /srv && bin/report '\''it'\'''\''s'\'''%input"
        "\n"
    )


def test_a_hand_written_solo_line_keeps_its_port_and_flags_and_is_guarded_whole():
    [entry] = adopted("* * * * * cd /srv && /opt/solo -port=3000 -sleep=2 dump | gzip > f\n")
    assert (entry.port, entry.sleep, adopted("@daily solo -port=1 -timeout=9 x\n")[0].timeout) == (3000, 2, 9)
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
    assert [bool(row.managed_job) for row in host.table("root").rows] == [False, True]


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
        (DEBIAN, "@daily nice solo -port=3000 dump\n", "started by another program"),
        (DEBIAN, "@daily doas -u app solo -port=3000 dump\n", "started by another program"),
        (DEBIAN, "@daily solo -port=$P dump\n", "no fixed port"),
        (DEBIAN, "@daily solo -port=3000 -timeout=1m dump\n", "-timeout=1m"),
        (DEBIAN, "@daily solo -port=3000 a\n@daily solo -port=3000 b\n", "would share port 3000"),
        (DEBIAN, "@daily cronlock dump $DAY\n", "no fixed port or key"),
        (DEBIAN, "@daily CRONLOCK_AUTH=pw cronlock dump\n", "password"),
        (DEBIAN, "@daily . /srv/env; cronlock dump\n", "'.' runs before its guard"),
        (DEBIAN, "@daily CRONLOCK_DB=$N cronlock dump\n", "only a shell"),
        (DEBIAN, "@daily test -f /data && cronlock dump\n", "'test' runs before its guard"),
        (DEBIAN, "@daily sleep $N; solo -port=3000 dump\n", "'sleep' runs before its guard"),
        (DEBIAN, "@daily solo -port=3000 -timeout=9 dump || alert\n", "timeout would grow"),
        (DEBIAN, "CRONLOCK_TIMEOUT=9\n@daily cronlock dump || alert\n", "timeout would grow"),
        (DEBIAN, "* * * * * CRONLOCK_GRACE=3600 cronlock dump\n", "spaces out its runs"),
        (DEBIAN, "* * * * * sleep 58; cronlock dump\n", "until its next tick"),
        (CRONIE, "@daily -n dump\n", "option to cronie"),
        (CRONIE, "1~5 * * * * cronlock dump\n", "ticks"),
        (BUSYBOX, "@daily dump # nightly\n", "'#'"),
    ],
)
def test_a_line_that_cannot_be_adopted_safely_stays_with_its_reason(dialect, text, reason):
    host = PaperHost({"root": text}, dialect)
    assert reason in adopt(host, "root").skipped[0][1]
    assert host.texts["root"] == text


@pytest.mark.parametrize(
    ("line", "before", "inside", "after", "seconds"),
    [
        ("sleep 45; dump", "sleep 45; ", "dump", "", 45),
        ("/bin/sleep 2m&&dump 'a'; b%input", "/bin/sleep 2m&&", r"dump '\''a'\''; b", "%input", 120),
        ("( sleep 0.5 ; dump >log )", "{  sleep 0.5 ; ", "(dump >log )", "; }", 0.5),
        ("sleep 5; solo -port=3000 dump", "sleep 5; ", "/usr/bin/env dump", "", 5),
        ("sleep $((RANDOM / 99)); dump", "", "sleep $((RANDOM / 99)); dump", "", 0),
        ("(sleep 5; dump) >log", "", "(sleep 5; dump) >log", "", 0),
        ("(sleep 5; a); (b)", "", "(sleep 5; a); (b)", "", 0),
        ("sleep 5 & dump", "", "sleep 5 & dump", "", 0),
    ],
)
def test_a_fixed_leading_sleep_stays_in_front_of_the_guard(line, before, inside, after, seconds):
    adopted(f"* * * * * {line}\n")
    host = PaperHost({"root": f"* * * * * {line}\n"})
    [row] = adopt(host, "root").table.rows
    assert row.written.startswith(f"{before}exec /usr/local/bin/solo ")
    assert row.written.endswith(f" -c '{inside}'{after}")
    assert row.delay.seconds == seconds and row.without_delay.startswith("exec /usr/local/bin/solo ")


def locks_of(*lines, **options):
    return [(entry.name, entry.lock) for entry in adopted("".join(f"{line}\n" for line in lines), **options)]


def test_lines_that_differ_only_in_their_sleep_are_the_job_that_has_none():
    [alone] = locks_of("* * * * * poll")
    assert locks_of("* * * * * sleep 20; poll", "* * * * * poll", "* * * * * (sleep 40 && poll)") == [alone] * 3
    by_hand = locks_of("* * * * * solo -port=3000 poll", "* * * * * sleep 30; solo -port=3000 poll")
    assert [lock.port for name, lock in by_hand] == [3000, 3000]


@pytest.mark.parametrize("between", [[], ["DB=b"]])
def test_pairs_that_run_side_by_side_have_a_lock_each(between):
    pair = ["* * * * * poll", "* * * * * sleep 30; poll"]
    first, its_partner, second, second_partner = locks_of(*pair, *between, *pair)
    assert (first, second) == (its_partner, second_partner) and first[1] != second[1]


@pytest.mark.parametrize("first", ["sleep", r"\* poll"])
def test_the_second_line_of_a_pair_joins_the_one_that_is_adopted(first):
    host = PaperHost({"root": "* * * * * poll\n* * * * * sleep 30; poll\n"})
    [earlier] = [row.managed_job for row in adopt(host, "root", match=first).table.rows if row.managed_job]
    assert {(row.name, row.managed_job.port) for row in adopt(host, "root").table.rows} == {
        (earlier.name, earlier.port)
    }


def test_a_sleep_that_was_adopted_inside_its_guard_stays_there_and_shares_with_none():
    released = (
        "* * * * * /usr/local/bin/solo -port=62001 -name=poll-d4494d30 -adopted -silent $SHELL -c 'sleep 30; poll'\n"
    )
    assert adopted("* * * * * sleep 30; poll\n")[0].name == "poll-d4494d30"
    host = PaperHost({"root": released + "* * * * * poll\n"})
    assert adopt(host, "root").table.rows[1].managed_job.port != 62001
    assert host.texts["root"].startswith(released.replace("/usr", "exec /usr"))
    assert [problem.kind for problem in problems_in(host)] == ["two_locks"]
    restore(host, "root")
    assert host.texts["root"] == "* * * * * sleep 30; poll\n* * * * * poll\n"


def test_under_cronlock_a_sleep_is_adopted_but_a_pair_is_not():
    assert adopted("* * * * * sleep 30; poll\n", guard="cronlock")[0].key == "poll-d4494d30"
    host = PaperHost({"root": "* * * * * poll\n* * * * * sleep 30; poll\n"})
    assert ["once for each tick" in reason for row, reason in adopt(host, "root", guard="cronlock").skipped] == [
        True
    ] * 2


def test_a_long_sleep_is_not_given_metrics_that_would_call_it_overdue():
    host = PaperHost({"root": "@daily sleep 30; a\n@daily sleep 30m; b\n"})
    [(row, reason)] = adopt(host, "root", metrics_dir="/m").skipped
    assert row.index == 1 and "overdue" in reason


@pytest.mark.parametrize(("had", "wanted"), [("solo", "cronlock"), ("cronlock", "solo")])
def test_a_line_under_the_other_guard_is_reported_if_the_task_names_one(had, wanted):
    host = PaperHost({"root": "@daily dump\n@daily solo -port=3000 report\n"})
    once = adopt(host, "root", guard=had).table.text
    assert adopt(host, "root", guard=wanted).skipped == []
    [(row, reason)] = adopt(host, "root", guard=wanted, names_its_guard=True).skipped
    assert row.index == 0 and f"state: absent, and then adopt it with guard: {wanted}" in reason
    assert host.texts["root"] == once


@pytest.mark.parametrize(
    ("line", "ends_with_command"),
    [
        ("/srv/restart >/dev/null 2>&1 && echo done", True),
        ("curl 'https://example.com/?a=1&b=2' &>/dev/null", True),
        ("nohup worker &", False),
        ("a & b & wait", False),
        ("su - app -c 'worker &'", False),
        ("solo -port=3000 /srv/restart", False),
    ],
)
def test_a_new_lock_ends_with_the_command_unless_the_line_means_otherwise(line, ends_with_command):
    assert adopted(f"@daily {line}\n")[0].release_on_exit == ends_with_command
