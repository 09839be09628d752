"""The text of pauses, and what the option `ping` takes."""

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.dialect import DEBIAN
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.entry import (
    clean_reason,
    new_pause,
)
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.table import Table
from ansible_collections.ops.cronlock.plugins.module_utils._model.pauses import describe_pauses
from ansible_collections.ops.cronlock.plugins.module_utils._model.problems import Refusal
from ansible_collections.ops.cronlock.plugins.module_utils._plan.apply.values import read_ping
from hypothesis import given
from hypothesis import strategies as st

LINE = " 5 * * * * echo [a] b"
AWKWARD = st.sampled_from(["]", "] ", "[", "%5D", "%25", "#PAUSED ", "\n", "\r", "\0", "\\", "* * * * * x", "A=b"])
REASONS = st.lists(AWKWARD | st.text(max_size=5), max_size=8).map("".join).filter(str.split)


def row_of(text):
    [row] = Table("/spool/root", "root", text + "\n", DEBIAN).rows
    return row


@given(st.lists(REASONS, min_size=1, max_size=3))
def test_any_reasons_come_back_whole_and_leave_one_comment(reasons):
    pauses = tuple(new_pause(clean_reason(reason), 1000) for reason in reasons)
    prefix = "".join(pause.text for pause in pauses)
    row = row_of(prefix + LINE)
    assert prefix.isprintable() and prefix.startswith("#")
    assert (row.pauses, row.prefix, row.command) == (pauses, prefix, "echo [a] b")


def test_a_pause_of_the_first_release_has_neither_reason_nor_age():
    row = row_of("#PAUSED " + new_pause("deploy", 1000).text + LINE)
    assert describe_pauses(row.pauses, 1600) == "paused for an unknown time (no reason given) and for 10 min (deploy)"


@pytest.mark.parametrize(("typed", "complaint"), [(" \t\n", "is empty"), ("x" * 201, "shorten it to 200")])
def test_a_reason_is_neither_empty_nor_long(typed, complaint):
    with pytest.raises(Refusal, match=complaint):
        clean_reason(typed)


@pytest.mark.parametrize("url", ["HTTPS://Example.org", "http://me:p@ss@[::1]:8000/a?b=c", "https://a_b.example/ü"])
def test_a_web_address_is_kept_as_typed(url):
    assert read_ping(url).text == f"url={url}\n" and url not in repr(read_ping(url))


@pytest.mark.parametrize("off", [None, "", False, "False", 0, {}, {"start": None, "failure": False}])
def test_ping_can_be_turned_off(off):
    assert read_ping(off) is None


@pytest.mark.parametrize(
    "value",
    [
        True,
        "file:///s3cr3t",
        "example.org/s3cr3t",
        "https:///s3cr3t",
        "https://example.org:s3cr3t",
        "https://example.org/s3cr3t\nurl=https://example.org",
        "https://example.org/" + "s3cr3t" * 400,
        ["https://example.org/s3cr3t"],
        {"https://example.org/s3cr3t": None},
        {"start": {"url": "https://example.org/s3cr3t"}},
    ],
)
def test_anything_else_is_refused_unseen(value):
    with pytest.raises(Refusal, match=r"^ping") as refusal:
        read_ping(value)
    assert "s3cr3t" not in str(refusal.value)


KUMA = "https://kuma.example/api/push/s3cr3t"


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        ({"failure": f"{KUMA}?status=up&msg=OK&ping=?status=down"}, r"ping.failure has a second \?"),
        ("https://example.org/s3cr3t?a=1?b=2", r"ping has a second \?"),
        ({"failure": f"{KUMA}?status=up&msg=OK&ping="}, "that the job is up"),
        ({"failure": f"{KUMA}?msg=status=down"}, "that the job is up"),
        ({"failure": KUMA}, "that the job is up"),
        (f"{KUMA}?status=up&msg=OK&ping=", "give it as ping.success"),
    ],
)
def test_a_url_with_which_a_failure_would_go_unheard_is_refused(value, complaint):
    with pytest.raises(Refusal, match=complaint) as refusal:
        read_ping(value)
    assert "s3cr3t" not in str(refusal.value)


@pytest.mark.parametrize("query", ["status=down", "msg=why%3F&status=down", "status=up&msg=OK&ping=&status=down"])
def test_a_failure_that_kuma_reads_as_down_is_kept(query):
    assert (
        read_ping({"success": KUMA, "failure": f"{KUMA}?{query}"}).text == f"success={KUMA}\nfailure={KUMA}?{query}\n"
    )
