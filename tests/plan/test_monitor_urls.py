"""A monitor's URL in a command is a secret, on whichever host the monitor is."""

import random
import string
import time

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model.secrets import HIDDEN, redacted

from support.exporting import answer_of, export, exported_jobs
from support.planning import PaperHost

UUID = "5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278"
HEX = "0f3c9a1be27d48c6a5b4e8d7f6019c2a"
TOKEN = "Jq7xK2mPv9RtZ4wLb8NcYd3F"
MONITORS = [
    ("https://hc.example.org/ping/{}", UUID),
    ("https://hc.example.org/ping/{}/$?", UUID.upper()),
    ("http://10.0.0.5:8000/checks/ping/{}/fail", UUID),
    ("https://beat.example.org/{}", UUID),
    ("hc.example.org/ping/{}", UUID),
    ('"$MONITOR"/ping/{}/start', UUID),
    ("https://hc.example.org/ping/{}/nightly-backup", "fqOOd6-F4MMNuCEnzTU01w"),
    ("https://hc.example.org/ping/{}/backup?create=1", "qzjxkwvbnmplrtsdfghcya"),
    ("'https://status.example.org/api/push/{}?status=up&msg=OK&ping='", "kXoPqrstuv"),
    ("kuma:3001/api/push/{}", TOKEN),
    ("https://cronitor.link/{}?state=complete", f"p/{HEX}/backup"),
    ("https://cronitor.link/{}", "d3x0c1/run"),
    ("https://sentry.example.org/api/12/cron/backup/{}/?status=ok", HEX),
    ("https://nosnch.in/{}", "c2354d53d2"),
    ("https://uptime.betterstack.com/api/v1/heartbeat/{}", TOKEN),
    ("https://heartbeat.uptimerobot.com/{}", f"m7941-{HEX}"),
    ("https://chat.example.org/hooks/{}", "x8k3j9qwe7r5t1yuzp4b6n2mca"),
    ("https://git.example.org/api/webhook/{}", HEX),
    ("https://example.webhook.office.com/webhookb2/{}", UUID),
    ("https://api.telegram.org/{}/sendMessage", f"bot123456789:{TOKEN}{TOKEN}"),
    ("https://www.example.org/cron/{}", f"{TOKEN}_{TOKEN}"),
    ("https://example.org/notify/{}", TOKEN),
]
ORDINARY = [
    "https://example.com/wp-cron.php?doing_wp_cron",
    "https://example.com/ping",
    "https://example.com/api/v1/ping/database",
    "https://example.com/cron/send-weekly-newsletter-digest",
    "https://example.com/cron/k8s-cleanup-nightly",
    "https://example.com/cron/generateMonthlyInvoices",
    "https://example.com/hooks/rebuild_search_index",
    "https://example.com/files/GeoLite2-City-CSV_20240101/DailySalesReport2024",
    "https://example.com/rust/x86_64-unknown-linux-gnu/latest",
    f"https://example.com/repo/raw/{HEX}01234567/list.txt",
    "https://ec2-203-0-113-7a1b2c3d4e5f.example.com/",
    f"/dev/disk/by-uuid/{UUID}",
    f"$HOME/backups/{UUID}",
    "/var/www/api/push/worker",
]


@pytest.mark.parametrize(("url", "token"), MONITORS)
def test_the_token_is_hidden_and_its_line_is_not_exported(url, token):
    shown = url.format(HIDDEN)
    assert redacted(url.format(token)) == shown and redacted(shown) == shown

    host = PaperHost({"root": f"@hourly tidy\n@daily dump && curl -fsS {url.format(token)}\n"})
    answer = answer_of(host)
    [left] = answer.left
    assert "write the job by hand, with ping" in left.reason
    assert [job["job"] for job in exported_jobs(host)] == ["tidy"]
    assert token[:10].lower() not in f"{answer!r} {export(host)}".lower()


@pytest.mark.parametrize("url", ORDINARY)
def test_an_ordinary_url_or_path_is_exported_as_it_is(url):
    host = PaperHost({"root": f"@daily fetch {url}\n"})
    assert [job["job"] for job in exported_jobs(host)] == [f"fetch {url}"]


@pytest.mark.parametrize(
    "letters", [string.ascii_letters + string.digits + "-_", string.ascii_lowercase + string.digits]
)
def test_any_ping_key_of_healthchecks_is_hidden(letters):
    chance = random.Random(1)
    keys = ["".join(chance.choices(letters, k=22)) for _ in range(5000)]
    assert [key for key in keys if key in redacted(f"https://hc.example.org/ping/{key}/backup")] == []


@pytest.mark.parametrize(
    "piece", ["a", "a-", "a.", "/a", "Aaa", "0", "$", "/ping/", "/api/push/", "http://", "aaaaaaaa-"]
)
@pytest.mark.parametrize("start", ["", "https://example.org/ping/"])
def test_a_long_url_takes_linear_time(start, piece):
    began = time.process_time()
    redacted(start + piece * (200_000 // len(piece)) + "é.x")
    redacted(start + piece * (200_000 // len(piece)) + "é")
    assert time.process_time() - began < 3
