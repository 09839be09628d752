"""The manual's alert rule, on what the real node exporter makes of the guards' metrics.

promtool's clock starts in 1970, so the jobs run then.
"""

import os
import re
import subprocess
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from ansible_collections.ops.cronlock.plugins.module_utils._model.history import Run
from ansible_collections.ops.cronlock.plugins.module_utils._model.job import Job
from ansible_collections.ops.cronlock.plugins.module_utils._model.journal import Journal
from ansible_collections.ops.cronlock.plugins.module_utils._store import metrics, record_files
from ansible_collections.ops.cronlock.plugins.module_utils._store.zones import span_of

from lab.waiting import wait_for
from support.guards import free_port, install_guards, note_as_applied
from support.release import clock_at

HOUR = 3600
DAY = 24 * HOUR
APPLIED = 600
NOW = 31 * DAY + 2 * HOUR
MINUTELY = "* * * * *"
MONTHLY = "0 1 1 * *"  # Its ticks are at HOUR, and an hour before NOW.


class Host:
    def __init__(self, folder, server, prefix):
        self.layout = install_guards(folder)
        self.metrics = folder / "metrics"
        self.metrics.mkdir()
        self._env = {"CRONLOCK_HOST": "127.0.0.1", "CRONLOCK_PORT": server.port, "CRONLOCK_PREFIX": prefix}

    def apply(self, guard, name, schedule):
        lock = {"port": free_port()} if guard == "solo" else {"key": name}
        job = Job(guard=guard, name=name, schedule=schedule, zone="UTC", metrics_dir=str(self.metrics), **lock)
        begun = note_as_applied(self.layout, job, APPLIED)
        text = metrics.render(job, os.geteuid(), [], 0, applied=APPLIED, journal=begun)
        Path(record_files.metrics_path(os.geteuid(), job)).write_text(text)
        return job

    def launch(self, job, tick, command="true"):
        flags = [f"--name={job.name}", f"--metrics={self.metrics}"]
        if job.guard == "solo":
            flags += [f"-port={job.port}"]
        else:
            flags += [f"--key={job.key}", f"--schedule={job.schedule}", "--zone=UTC"]
        env = {**self._env, **clock_at(tick + 2), "CRONLOCK_MAX_SKEW": 0}
        argv = [self.layout.program(job.guard), *flags, command]
        return subprocess.run(argv, env={name: str(env[name]) for name in env}, check=False).returncode

    def scrape(self):
        address = f"127.0.0.1:{free_port()}"
        flags = "--collector.disable-defaults", "--collector.textfile", f"--collector.textfile.directory={self.metrics}"

        def page():
            with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
                return answer.read().decode()

        url = f"http://{address}/metrics"
        argv = ["prometheus-node-exporter", f"--web.listen-address={address}", *flags]
        with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as exporter:
            try:
                text = wait_for(page, "the node exporter to answer")
            finally:
                exporter.kill()
        assert "node_textfile_scrape_error 0" in text
        return re.findall(r"^(cronlock_\w+)\{(.*)\} (\S+)$", text, re.MULTILINE)


def check_with_promtool(folder, hosts, firing, alert="CronJobIsOverdue", scrapes=8):
    """Scrapes are 5 minutes apart, and begin half an hour before NOW."""
    manual = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    (folder / "rules.yml").write_text(re.search(r"## Alerts.*?```yaml\n(.*?)```", manual, re.DOTALL)[1])
    series = [
        {
            "series": f'{name}{{{labels},instance="{number}"}}',
            "values": f"_x{NOW // 300 - 6} {float(value):f}+0x{scrapes - 1}",
        }
        for number, host in enumerate(hosts)
        for name, labels, value in host.scrape()
    ]
    question = {
        "expr": f'count by (name) (ALERTS{{alertname="{alert}", alertstate="firing"}})',
        "eval_time": f"{NOW}s",
        "exp_samples": [{"labels": f'{{name="{name}"}}', "value": 1} for name in firing],
    }
    test = {"interval": "5m", "input_series": series, "promql_expr_test": [question]}
    suite = {"rule_files": ["rules.yml"], "evaluation_interval": "5m", "tests": [test]}
    (folder / "test.yml").write_text(yaml.safe_dump(suite))
    done = subprocess.run(["promtool", "test", "rules", "test.yml"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.redis
@pytest.mark.faketime
def test_one_rule_fires_for_each_job_that_missed_and_for_no_other(tmp_path, server, prefix):
    a, b = (Host(tmp_path / name, server, prefix) for name in "ab")
    for name, schedule, last_tick, earlier_tick in (
        ("minutely", MINUTELY, NOW - 60, NOW - 900),
        ("monthly", MONTHLY, NOW - HOUR, HOUR),
    ):
        assert a.launch(a.apply("solo", f"{name} healthy", schedule), last_tick) == 0
        assert a.launch(a.apply("solo", f"{name} missed", schedule), earlier_tick) == 0
        assert a.launch(a.apply("solo", f"{name} failed", schedule), last_tick, "false") == 1
        a.apply("solo", f"{name} never started", schedule)
    assert a.launch(a.apply("solo", "mid-month", "0 1 15 * *"), 14 * DAY + HOUR) == 0
    a.apply("solo", "not yet due", "0 1 1 6 *")
    a.apply("solo", "at boot", "@reboot")
    for host in (a, b):
        shared = host.apply("cronlock", "fleet", MONTHLY)
        missed = host.apply("cronlock", "fleet missed", MONTHLY)
    assert [a.launch(shared, HOUR), b.launch(shared, NOW - HOUR), a.launch(shared, NOW - HOUR)] == [0, 0, 200]
    assert b.launch(missed, HOUR) == 0

    overdue = [f"{name} {fate}" for name in ("minutely", "monthly") for fate in ("missed", "failed", "never started")]
    check_with_promtool(tmp_path, [a, b], [*overdue, "fleet missed"])


@pytest.mark.redis
def test_no_alert_fires_for_a_host_that_is_no_longer_scraped(tmp_path, server, prefix):
    host = Host(tmp_path / "a", server, prefix)
    host.apply("solo", "overdue", MINUTELY)
    check_with_promtool(tmp_path, [host], ["overdue"])
    check_with_promtool(tmp_path, [host], [], scrapes=4)


@pytest.mark.redis
def test_the_other_rule_fires_at_the_fifth_skip(tmp_path, server, prefix):
    host = Host(tmp_path / "a", server, prefix)
    for skips in (4, 5):
        job = host.apply("solo", f"{skips} skips", MINUTELY)
        Path(record_files.metrics_path(os.geteuid(), job)).write_text(metrics.render(job, os.geteuid(), [], skips))
    check_with_promtool(tmp_path, [host], ["5 skips"], "CronJobIsStuck")


@pytest.mark.parametrize(
    ("options", "allowance"),
    [
        ({}, 200),
        ({"timeout": "auto"}, 200),
        ({"timeout": 900}, 900),
        ({"timeout": 900, "retries": 2, "catch_up": HOUR}, HOUR + 3 * 900 + 2 * 30),
        ({"timezone": "Etc/GMT+5"}, 5 * HOUR - DAY + 200),
    ],
)
def test_the_deadline_allows_for_catching_up_and_for_each_attempt(options, allowance):
    job = Job(guard="solo", name="dump", schedule="0 1 * * *", zone="UTC", **options)
    success = Run(outcome="ran", exit_code=0, started=HOUR, ended=HOUR + 100, host="a")
    assert metrics.success_due(job, [success], Journal(spans=(span_of(job, APPLIED),))) == DAY + HOUR + allowance


def test_a_job_whose_schedule_is_lost_is_overdue():
    assert metrics.success_due(Job(guard="solo", name="dump"), [], None) == 0


def test_the_deadline_of_a_job_that_keeps_failing_stays_where_it_is():
    job = Job(guard="solo", name="poll", schedule=MINUTELY, zone="UTC", catch_up=HOUR)
    journal = Journal(spans=(span_of(job, APPLIED),))
    for tick in range(APPLIED + 60, DAY, 60):
        journal = journal.with_tick(tick)
    assert metrics.success_due(job, [], journal) == APPLIED + HOUR
