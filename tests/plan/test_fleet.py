"""The audit's comparisons, its page, and the warnings before a rollout."""

from html.parser import HTMLParser

import pytest
from ansible_collections.ops.cronlock.plugins.plugin_utils._fleet import gaps, page, report, summary, timeline

NOW = 1_780_315_200  # 12:00 UTC
LINE = {
    "name": "",
    "user": "root",
    "schedule": "0 8 * * *",
    "command": "mail",
    "file": "/var/spool/cron/root",
    "line": 1,
    "enabled": True,
    "paused": False,
    "next_run": None,
    "timezone": "UTC",
    "utc_offsets": [0, 0],
    "uses_flock": False,
}
MAILER = {
    **LINE,
    "name": "mailer",
    "guard": "cronlock",
    "key": "mailer",
    "kind": "managed",
    "running": False,
    "last_run": None,
    "redis": "db:6379, db 0, prefix cronlock.",
    "redis_server": "id1",
    "redis_error": "",
}


def answer(*jobs, offset=0, slack=0.5):
    return {
        "jobs": [job for job in jobs if "guard" in job],
        "unguarded": [job for job in jobs if "guard" not in job],
        "host": {"clock_offset": [offset - slack, offset + slack]},
    }


def findings(**hosts):
    return [(found["severity"], found["kind"], found["hosts"]) for found in report.build(hosts, NOW, 5)["problems"]]


@pytest.mark.parametrize(
    ("odd", "kind"),
    [
        ({**MAILER, "key": "other"}, "key_differs"),
        ({**MAILER, "name": "", "kind": "hand_written", "key": "9a31"}, "key_differs"),
        ({**MAILER, "redis_server": "id2"}, "redis_differs"),
        ({**MAILER, "redis": "db:6379, db 1, prefix cronlock."}, "redis_differs"),
        ({**MAILER, "schedule": "0 9 * * *"}, "schedule_differs"),
        ({**MAILER, "timezone": "Europe/London", "utc_offsets": [0, 3600]}, "timezone_differs"),
        ({**MAILER, "command": "mail -v"}, "command_differs"),
        ({**MAILER, "redis_server": "", "redis_error": "no answer"}, "redis_down"),
        (LINE, "unguarded_somewhere"),
        ({**LINE, "name": "mailer", "command": "older"}, "unguarded_somewhere"),
        ({**MAILER, "guard": "solo", "redis": ""}, "unguarded_somewhere"),
    ],
)
def test_the_odd_host_is_found(odd, kind):
    assert findings(a=answer(MAILER), b=answer(odd), c=answer(MAILER)) == [("error", kind, ["b"])]


def test_other_words_for_the_same_thing_are_no_difference():
    alias = {**MAILER, "schedule": "@daily", "timezone": "Etc/UTC", "redis": "10.0.0.1:6379, db 0, prefix cronlock."}
    assert findings(a=answer({**MAILER, "schedule": "0 0 * * *"}), b=answer(alias)) == []


def test_two_jobs_that_share_a_key_or_a_command_stay_two():
    second = {**MAILER, "name": "digest", "schedule": "0 9 * * *"}
    assert findings(a=answer(MAILER, second), b=answer(MAILER, second), c=answer(second)) == []


def test_a_single_host_and_an_unreachable_one():
    assert findings(a=answer(MAILER), b=answer({**MAILER, "enabled": False}), c={"msg": "no route"}) == [
        ("error", "unreachable", ["c"]),
        ("warning", "single_host", ["a"]),
    ]


def test_skew_is_told_from_a_slow_connection_and_from_the_controllers_own():
    assert findings(a=answer(), b=answer(offset=-45), c=answer(offset=9, slack=10)) == [
        ("warning", "clock_skew", ["b"])
    ]
    assert findings(a=answer(offset=60), b=answer(offset=60), c=answer(offset=60)) == []
    assert findings(a=answer(MAILER), b=answer(MAILER, offset=400)) == [("error", "clock_skew", ["b"])]


def test_the_timeline_follows_each_hosts_zone():
    tokyo = {**LINE, "utc_offsets": [9 * 3600] * 2}
    assert timeline.starts_per_minute([LINE, LINE, tokyo, {**LINE, "enabled": False}], NOW + 59) == {
        20 * 60: 2,
        11 * 60: 1,
    }


def test_job_text_stays_text():
    markup = "\"'><script>x</script><img src=x>{{ 7*7 }}\x1b[2J"
    job = {**MAILER, **dict.fromkeys(("name", "command", "key", "user", "file"), markup)}
    audit = report.build({markup: answer(job, {**LINE, "command": markup}), "lost": {"msg": markup}}, NOW, 5)
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update([tag, *(name for name, _ in attributes)])
    parser.handle_data = texts.append
    parser.feed(page.render(audit))
    assert markup in texts and not tags & {"script", "img", "src", "link"}
    assert "\x1b" not in summary.render(audit)


LISTED = [{"name": "mailer", "job": "mail", "guard": "cronlock", "minute": 0, "hour": 8}]


@pytest.mark.parametrize(
    ("listed", "answered", "warning"),
    [
        ([], answer(LINE), "will stay unguarded on b"),
        (LISTED, answer(LINE), "runs unguarded on b until the rollout gets there"),
        (LISTED, answer({**LINE, "schedule": "0 9 * * *"}), "unguarded twin on b"),
        (LISTED, {"msg": "no route"}, "on b, which did not answer"),
        (LISTED, None, "on b, which this rollout leaves out"),
        (LISTED, answer(MAILER), None),
        ([], answer({**LINE, "command": "other"}), None),
    ],
)
def test_a_rollout_says_where_a_fleet_job_stays_unguarded(listed, answered, warning):
    found = gaps.find_gaps({"a": LISTED, "b": listed}, {"a": answer()} | ({"b": answered} if answered else {}))
    assert [warning in text and "'mailer'" in text for text in found] == ([True] if warning else [])
