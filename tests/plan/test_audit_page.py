"""The audit's verdict, its rows, its page and its summary."""

import base64
import hashlib
import re
from html.parser import HTMLParser

import pytest
from ansible_collections.ops.cronlock.plugins.plugin_utils._audit import page, report, summary
from ansible_collections.ops.cronlock.plugins.plugin_utils._audit.page import standings_of
from ansible_collections.ops.cronlock.plugins.plugin_utils._audit.rows import marks_of, rows_of

from support.answers import FAILED, LINE, MAILER, NOW, RAN, answer, audit_of

BACKUP = {**MAILER, "name": "backup", "command": "dump", "guard": "solo", "port": 64001, "redis": "", "state": "ok"}
FAILING = {**BACKUP, "state": "failing", "last_run": FAILED, "history": [FAILED]}
PAUSED = {"state": "paused", "enabled": False, "paused": True}
KEPT = {
    **RAN,
    "outcome": "failed",
    "exit_code": 3,
    "ended": "2026-06-01T08:00:04Z",
    "host": "a",
    "text": "",
    "cut": False,
}


def rows(**results):
    return rows_of(audit_of(**results).hosts)


def run_at(hour, **changes):
    return {**RAN, "started": f"2026-06-01T{hour:02}:00:00Z", **changes}


class Parsed(HTMLParser):
    def __init__(self, audit):
        super().__init__()
        self.source = page.render(audit)
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(self.source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    ("other_host", "headline"),
    [
        (answer(BACKUP), "No problems found"),
        (answer(FAILING), "Not all right: 1 job in trouble, 1 warning"),
        ({"msg": "no route"}, "Not all right: 1 host unreachable, 1 error"),
        (answer(MAILER), "Needs a look: 1 warning"),
        (answer({**BACKUP, "kind": "hand_written", "state": "unknown"}), "Needs a look: 1 job in an unknown state"),
    ],
)
def test_the_verdict_comes_first(other_host, headline):
    audit = audit_of(a=answer(BACKUP), b=other_host)
    assert summary.render(audit).split("\n")[0] == headline
    assert re.search(r"<body>.*?<b>(.*?)</b>", page.render(audit), re.S)[1] == headline


def test_each_job_has_one_row_with_its_worst_state_and_the_worst_is_first():
    cleanup = {**LINE, "command": "cleanup"}
    found = rows(
        a=answer(MAILER, BACKUP, cleanup),
        b=answer(MAILER, FAILING, cleanup),
        c=answer({**MAILER, **PAUSED}, BACKUP, {**cleanup, "user": "bob"}),
    )
    assert [(row.label, row.state.value, row.where_in_state, row.where) for row in found] == [
        ("backup", "failing", "on 1 of 3", "each of 3 hosts"),
        ("mailer", "paused", "on 1 of 3", "one of 3 hosts"),
        ("cleanup", "unguarded", "", "a and b"),
        ("cleanup", "unguarded", "", "c"),
    ]


def test_a_line_outside_a_fleet_jobs_lock_is_in_that_jobs_row():
    [row] = rows(a=answer(MAILER), b=answer(LINE))
    assert (row.label, row.state.value, row.hosts_in_state, row.where) == ("mailer", "unguarded", ["b"], "a and b")


def test_a_flock_line_is_locked():
    audit = audit_of(a=answer({**LINE, "uses_flock": True}))
    assert report.as_json(audit)["hosts"]["a"]["unguarded"][0]["state"] == "locked"
    assert "unguarded" not in summary.render(audit) + page.render(audit).partition("<body>")[2]


def test_a_fleet_jobs_runs_are_drawn_once_though_every_host_reports_them():
    earlier = [run_at(2), run_at(1)]
    later = [run_at(4, outcome="ran_elsewhere"), run_at(3), *earlier]
    [row] = rows(a=answer({**MAILER, "history": earlier}), b=answer({**MAILER, "history": later}))
    assert [tick.tick % 86400 // 3600 for tick in row.ticks] == [1, 2, 3]


def test_marks_differ_in_shape_and_are_as_tall_as_their_runs_were_long():
    history = [
        run_at(4, outcome="redis_down"),
        run_at(3, outcome="skipped", count=4, duration=9000),
        run_at(2, outcome="failed", duration=0.2),
        run_at(1, duration=600),
    ]
    [row] = rows(a=answer({**BACKUP, "history": history}))
    assert [(mark.shape.name, mark.height, mark.caption) for mark in marks_of(row.ticks)] == [
        ("GOOD", 16, "10m"),
        ("BAD", 3, "<1s"),
        ("SKIP", 3, "skip"),
        ("BARRED", 3, "miss"),
    ]


def test_an_opened_row_names_every_host_and_gives_the_reason_of_each_in_trouble():
    well = {f"well{n}": answer({**BACKUP, "history": [RAN], "state_reason": f"fine {n}"}) for n in range(20)}
    ailing = {f"ill{n}": answer({**FAILING, "state_reason": f"exit {n}"}) for n in range(12)}
    [row] = rows(**well, **ailing)
    *in_trouble, the_rest = standings_of(row, NOW)
    assert [(each.hosts, each.reasons) for each in in_trouble] == [([f"ill{n}"], (f"exit {n}",)) for n in range(12)]
    assert the_rest.hosts == list(well)


def test_an_opened_row_leads_with_the_output_of_its_last_failure():
    failing = {**FAILING, "state_reason": "it timed out", "last_failure_output": {**KEPT, "text": "vendor said 503"}}
    text = Parsed(audit_of(a=answer(failing))).text
    assert text.index("vendor said 503") < text.index("it timed out")


def test_each_pause_shows_its_reason_and_age():
    pauses = [{"reason": "deploy 41", "since": "2026-06-01T09:00:00Z"}, {"reason": "", "since": None}]
    text = Parsed(audit_of(a=answer({**BACKUP, **PAUSED, "pauses": pauses}))).text
    assert "paused for 3 h (deploy 41)" in text and "paused for an unknown time (no reason given)" in text


def test_a_job_that_is_paused_on_many_hosts_is_one_warning():
    hosts = {}
    for host, hour in (("a", 10), ("b", 9)):
        pause = {"reason": "deploy", "since": f"2026-06-01T{hour:02}:00:00Z"}
        own_warning = {"severity": "warning", "kind": "paused", "message": f"as {host} words it"}
        hosts[host] = answer({**BACKUP, **PAUSED, "pauses": [pause]}) | {"problems": [own_warning]}
    [problem] = audit_of(**hosts).problems
    assert (problem.kind, problem.hosts) == ("paused", ("a", "b"))
    assert problem.message.startswith("job 'backup' is paused for 3 h (deploy): ")


def test_a_paused_line_that_only_verification_sees_is_still_reported():
    warning = {"severity": "warning", "kind": "paused", "message": "line 3 is paused"}
    assert [problem.message for problem in audit_of(a=answer() | {"problems": [warning]}).problems] == [
        warning["message"]
    ]


def test_a_running_fleet_job_names_the_host_that_runs_it():
    running = answer({**MAILER, "state": "running", "holder": {"pid": 41, "host": "b", "age": 600}})
    [row] = rows(a=running, b=running)
    assert row.where_in_state == "on b"


def test_the_output_shown_is_the_end_of_that_of_a_host_that_still_fails():
    failing = {**FAILING, "last_failure_output": {**KEPT, "text": "noise\n" * 2000 + "vendor\nreturned 503\n"}}
    recovered = {**BACKUP, "last_failure_output": {**KEPT, "text": "mended", "started": "2026-06-01T09:00:00Z"}}
    text = Parsed(audit_of(a=answer(recovered), b=answer(failing))).text
    assert "[...]" in text and "vendor\nreturned 503\n" in text and "mended" not in text
    assert "cronlock_audit_output=true" in Parsed(audit_of(a=answer(FAILING))).text
    assert (
        "No output of a failure is kept"
        in Parsed(audit_of(a=answer({**FAILING, "last_output": None, "last_failure_output": None}))).text
    )


def test_job_text_stays_text():
    markup = "\"'></pre><script>x</script><img src=x onerror=x>{{ 7*7 }}"
    hostile = f"{markup}\x1b[2J\x9b\r\x00\N{RIGHT-TO-LEFT OVERRIDE}\udc80"
    job = {
        **FAILING,
        **dict.fromkeys(("name", "command", "user", "file", "state_reason", "timezone"), hostile),
        "history": [{**FAILED, "host": hostile, "note": hostile}],
        "last_failure_output": {**KEPT, "host": hostile, "text": hostile},
    }
    paused = {**MAILER, **PAUSED, "key": hostile, "pauses": [{"reason": hostile, "since": None}]}
    audit = audit_of(**{hostile: answer(job, paused, {**LINE, "command": hostile}), "lost": {"msg": hostile}})
    parsed = Parsed(audit)
    assert parsed.tags.count("script") == 1 and "img" not in parsed.tags and "onerror" not in parsed.attributes
    for text in (parsed.text, summary.render(audit)):
        assert markup in text
    for text in (parsed.source, summary.render(audit)):
        assert text.replace("\n", "").isprintable()


def test_the_policy_allows_only_the_filters_script_and_the_box_is_hidden_without_it():
    text = page.render(audit_of(a=answer(BACKUP)))
    [script] = re.findall(r"<script>(.*?)</script>", text, re.S)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assert f"\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'\"" in text
    assert '<span id="filter" hidden>' in text


def test_the_summary_has_one_line_a_job_after_the_problems():
    failing = {**FAILING, "history": [FAILED, run_at(1)], "next_run": "2026-06-01T12:30:00Z"}
    assert summary.render(audit_of(a=answer(MAILER, BACKUP), b=answer(MAILER, failing))).split("\n") == [
        "Not all right: 1 job in trouble, 1 warning",
        "2 jobs on 2 hosts, at 2026-06-01 12:00 UTC.",
        "",
        "WARNING [b] the last run of 'backup' ended as timed_out, exit code 202",
        "",
        "STATE              JOB     RUNS ON  RECENT  TOOK  NEXT",
        "failing on 1 of 2  backup  a and b  +X      3s    in 30 min",
        "not run yet        mailer  a or b",
    ]


def test_the_summary_of_thousands_of_jobs_is_short_and_counts_the_rest():
    jobs = [{**FAILING, "name": f"job{n}" + "g" * 900} for n in range(2000)]
    lines = summary.render(audit_of(a=answer(*jobs))).split("\n")
    assert len(lines) < 75 and max(map(len, lines)) <= 500
    assert lines[-1] == "and 1960 more in the report: 1960 failing"


def test_the_page_of_fifty_hosts_with_a_hundred_jobs_is_small():
    history = [run_at(hour) for hour in range(10)]
    host = answer(*({**BACKUP, "name": f"job{n}", "history": history} for n in range(100)))
    text = page.render(audit_of(**{f"web{n}": host for n in range(50)}))
    assert text.count('<details class="job">') == 100 and len(text) < 1_500_000
