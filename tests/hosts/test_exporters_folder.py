"""Metrics in a folder that the node exporter's user owns, or can replace."""

import re
import subprocess

import pytest

from lab.waiting import wait_for
from support.modules import MODULE_ENV, PYTHON, Modules, launch, set_crontab

pytestmark = pytest.mark.hosts
DEBIANS = "/var/lib/prometheus/node-exporter"  # The package gives its parent to the user prometheus.
ROLES = "/var/lib/node_exporter"
AS_THE_ROLE_DOES = f"install -d -o prometheus -g prometheus -m 775 {ROLES}"
MAKE_MOVABLE = f"rm -r {DEBIANS}; mkdir {DEBIANS}"  # An overlay cannot rename a folder of its lower layer.
JOBS = [{"name": user, "job": "true", "user": user, "schedule": "@daily"} for user in ("alice", "root")]


def apply(modules, folder, **options):
    return modules.cron_guarded(jobs=[job | options for job in JOBS], metrics_dir=folder)


def contents(host, folder):
    return {path.name: path.read_text() for path in host.path(folder).iterdir()}


def scrape(host, gauge):
    """The gauge's value by job, from the exporter on that host."""
    done = wait_for(lambda: host.run("busybox wget -qO- http://127.0.0.1:9100/metrics", check=False).stdout, "a page")
    assert "node_textfile_scrape_error 0" in done
    found = re.findall(rf'^cronlock_{gauge}\{{.*name="([^"]*)".*\}} (\S+)$', done, re.M)
    return {name: float(value) for name, value in found}


def start_exporter(host, *flags):
    only_textfiles = ("--collector.disable-defaults", "--collector.textfile", "--web.listen-address=127.0.0.1:9100")
    host.spawn(["prometheus-node-exporter", *only_textfiles, *flags], "prometheus", stderr=subprocess.DEVNULL)


@pytest.mark.parametrize("folder", [DEBIANS, ROLES])
def test_the_exporter_serves_a_jobs_series_from_its_own_folder(host, modules, dry, folder):
    host.run(AS_THE_ROLE_DOES)
    assert host.run("stat -c %U /var/lib/prometheus").stdout == "prometheus\n"
    start_exporter(host, *([] if folder == DEBIANS else [f"--collector.textfile.directory={folder}"]))
    assert apply(dry, folder)["changed"] and contents(host, folder) == {}
    done = apply(modules, folder)
    assert done["warnings"] == [] and scrape(host, "last_success_timestamp_seconds") == {"alice": 0, "root": 0}
    for job in done["jobs"]:
        launch(host, job)
    assert scrape(host, "last_exit_code") == {"alice": 0, "root": 0}
    assert not apply(modules, folder)["changed"] and modules.problems() == []
    daily = scrape(host, "success_due_timestamp_seconds")
    apply(modules, folder, timeout=7200)
    later = scrape(host, "success_due_timestamp_seconds")
    assert {name: round((later[name] - daily[name]) / 3600) for name in daily} == {"alice": 2, "root": 2}
    apply(modules, folder, state="absent")
    assert scrape(host, "skips") == contents(host, folder) == {}


def test_the_exporter_serves_adopted_lines_from_debians_folder(host, modules):
    start_exporter(host)
    for user in ("alice", "root"):
        set_crontab(host, f"#Ansible: {user}\n@daily /bin/false\n", user)
    jobs = modules.cron_guarded_adopt(all_tables=True, metrics_dir=DEBIANS)["jobs"]
    assert scrape(host, "skips") == {"alice": 0, "root": 0}
    for job in jobs:
        launch(host, job)
    assert scrape(host, "last_exit_code") == {"alice": 1, "root": 1}
    modules.cron_guarded_adopt(all_tables=True, state="absent")
    assert contents(host, DEBIANS) == {}


@pytest.mark.parametrize("swap", ["ln -s /srv/other node-exporter", "mv roots-link node-exporter"])
@pytest.mark.parametrize("has_files", [False, True])
def test_a_link_in_place_of_the_folder_leads_neither_a_task_nor_a_guard_astray(host, modules, swap, has_files):
    host.run(MAKE_MOVABLE)
    jobs = apply(modules, DEBIANS)["jobs"]
    host.run(f"cp -a {DEBIANS} /srv/other" if has_files else "mkdir /srv/other")
    host.run("ln -s /srv/other /var/lib/prometheus/roots-link")
    host.run(f"mv node-exporter aside; {swap}", "prometheus")
    before = contents(host, "/srv/other")
    # Unlike root, a user follows any link that root made.
    for job in jobs if swap.startswith("ln") else jobs[1:]:
        assert launch(host, job).returncode == 0
    assert [problem["kind"] for problem in modules.problems()] == ["no_metrics"] * 2
    refusal = modules.refusal("cron_guarded", **JOBS[1], timeout=5, metrics_dir=f"{DEBIANS}/new")
    assert f"job 'root': metrics_dir {DEBIANS}/new lies behind the link {DEBIANS}," in refusal
    set_crontab(host, "@daily /bin/true\n", "bob")
    assert "another user controls" in modules.refusal("cron_guarded_adopt", user="bob", metrics_dir=DEBIANS)
    assert "cannot remove" in apply(modules, DEBIANS, state="absent")["warnings"][0]
    assert contents(host, "/srv/other") == before


SWAPS_AFTER_OPENING = """
import os, sys
from ansible_collections.ops.cronlock.plugins.module_utils._store import record_files

def swap(event, arguments):
    if event == "open" and str(arguments[0]).endswith(".prom"):
        os.rename(sys.argv[1], "/var/lib/prometheus/aside")
        os.symlink("/srv/other", sys.argv[1])

sys.addaudithook(swap)
record_files.write_metrics(sys.argv[1] + "/a.prom", "written")
"""


def test_a_swap_at_the_last_instant_changes_nothing(host):
    host.run(f"{MAKE_MOVABLE}; mkdir /srv/other")
    host.run([PYTHON, "-c", SWAPS_AFTER_OPENING, DEBIANS], env=MODULE_ENV)
    assert contents(host, "/srv/other") == {} and contents(host, "/var/lib/prometheus/aside") == {"a.prom": "written"}


@pytest.mark.parametrize("swap", ["ln -sf /srv/roots $FILE", "rm -f $FILE; mkfifo $FILE"])
def test_what_the_folders_owner_puts_in_place_of_a_file_is_replaced(host, modules, swap):
    host.run(AS_THE_ROLE_DOES)
    host.write("/srv/roots", "precious", 0o600)
    jobs = apply(modules, ROLES)["jobs"]
    host.run(f"for FILE in {ROLES}/*; do {swap}; done", "prometheus")
    assert [launch(host, job).returncode for job in jobs] == [0, 0]
    assert apply(modules, ROLES)["changed"] and modules.problems() == []
    assert host.run("stat -c '%U %a' /srv/roots; cat /srv/roots").stdout == "root 600\nprecious"


def test_a_private_file_that_is_given_the_name_is_not_published(host, modules):
    host.run(AS_THE_ROLE_DOES)
    [job] = modules.cron_guarded(**JOBS[1], metrics_dir=ROLES)["jobs"]
    [name] = contents(host, ROLES)
    host.write(f"{ROLES}/private", "secret\n" * 50_000, 0o600)
    host.run(f"mv -f {ROLES}/private {ROLES}/{name}", "prometheus")
    launch(host, job)
    assert host.run(f"grep -c secret {ROLES}/{name}", "prometheus", check=False).stdout == "0\n"


def test_files_that_went_to_the_exporters_user_with_their_folder_are_taken_back(host, modules):
    apply(modules, ROLES)
    host.run(f"chown -R prometheus {ROLES}")
    assert [problem["kind"] for problem in modules.problems()] == ["no_metrics"] * 2
    assert apply(modules, ROLES)["warnings"] == []
    assert host.run(f"stat -c %U {ROLES}/*").stdout.split() == ["root", "alice"]


def test_roots_own_links_are_followed_and_another_name_for_the_folder_loses_no_file(host, modules):
    host.run("mv /var/lib/prometheus /srv/data; ln -s ../../srv/link /var/lib/prometheus; ln -s /srv/data /srv/link")
    for job in apply(modules, f"{DEBIANS}/new")["jobs"]:
        launch(host, job)
    apply(modules, "/srv/data/node-exporter/new/")
    assert ["last_exit_code" in text for text in contents(host, f"{DEBIANS}/new").values()] == [True, True]
    host.run("ln -s loop /srv/loop")
    assert "Too many levels of symbolic links" in apply(modules, "/srv/loop")["warnings"][0]


def test_a_user_follows_their_own_link(host):
    host.run("mkdir real; ln -s real metrics", "alice")
    [job] = Modules(host, "alice").cron_guarded(**JOBS[0], metrics_dir="/home/alice/metrics")["jobs"]
    launch(host, job)
    assert "last_exit_code" in str(contents(host, "/home/alice/real"))


def test_a_folder_that_the_jobs_user_cannot_enter_is_named(host, modules):
    host.run("chmod 750 /var/lib/prometheus")
    [warning] = apply(modules, DEBIANS)["warnings"]
    [problem] = modules.problems()
    assert f"alice cannot enter metrics_dir {DEBIANS}" in warning and warning in problem["message"]
    host.run("chmod o+x /var/lib/prometheus")
    assert apply(modules, DEBIANS)["warnings"] == []
