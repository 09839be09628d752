"""Faults in lines and scripts that we did not write: verification finds just those that real cron trips over."""

import pytest

from lab.systems import system_named
from lab.waiting import wait_for
from support.modules import Modules, set_crontab, snapshot

pytestmark = pytest.mark.hosts
SCRIPT = '#!/bin/sh\necho >>"/shared/ran-$(basename "$0")"\n'
PROGRAMS = {
    "usual": ("/usr/bin/usual", "usual"),
    "admins": ("/usr/sbin/admins", "admins"),
    "local": ("/usr/local/bin/local-one", "local-one"),
    "homely": ("/home/alice/homely", "./homely"),
    "moved": ("/srv/moved", "cd /tmp && ./moved"),
    "sourced": ("/srv/sourced", "source /dev/null && /srv/sourced"),
}
DAILY = {"plain": 0o755, "dotted.sh": 0o755, "unset": 0o644}
KINDS = ("program_missing", "script_skipped")


def messages(host, kind):
    return [problem["message"] for problem in Modules(host).problems() if problem["kind"] == kind]


def stock_tables(host, system):
    """The lab empties the host's own."""
    root = system_named(system).root()
    with open(f"{root}/etc/crontab", encoding="utf-8") as file:
        host.write("/etc/crontab", file.read())


@pytest.mark.parametrize("system", [None, "cron197", "cronie"])
def test_a_stock_host_raises_no_alarm_and_then_just_what_did_not_run_is_found(host, system):
    stock_tables(host, system)
    assert Modules(host).problems() == []

    for path, _ in PROGRAMS.values():
        host.write(path, SCRIPT, 0o755)
    for name, mode in {**DAILY, "plain.dpkg-old": 0o755, "plain~": 0o755, "README": 0o644}.items():
        host.write(f"/etc/cron.hourly/{name}", SCRIPT, mode)
    host.write("/etc/environment", "PATH=/usr/local/bin:/usr/bin:/bin\n")
    lines = [f"* * * * * {command}\n" for _, command in PROGRAMS.values()]
    set_crontab(host, "".join(lines) + "* * * * * run-parts /etc/cron.hourly; echo >>/shared/ticks\n", "alice")
    host.start_cron(speed=60)
    wait_for(lambda: len(host.read("/shared/ticks")) >= 3, "three ticks", timeout=90)

    def ran(path):
        return bool(host.read(f"/shared/ran-{path.rpartition('/')[2]}"))

    found = Modules(host).cron_guarded_verify()["problems"]
    said = {kind: " ".join(each["message"] for each in found if each["kind"] == kind) for kind in KINDS}
    blamed = [f"line {number}:" in said["program_missing"] for number in range(1, len(PROGRAMS) + 1)]
    assert blamed == [not ran(path) for path, _ in PROGRAMS.values()] and 0 < sum(blamed) < len(blamed)
    assert [name for name in DAILY if f"/{name}," in said["script_skipped"]] == ["dotted.sh", "unset"]
    assert [name for name in DAILY if not ran(name)] == ["dotted.sh", "unset"]
    assert len(found) == sum(blamed) + 2


def test_a_cron_that_passes_on_its_own_path_is_believed(lab):
    host = lab.add_host("web1", system="cronie")
    host.write("/opt/bin/usual", SCRIPT, 0o755)
    set_crontab(host, "@reboot usual\n@daily gone\n")
    host.spawn(["/usr/sbin/crond", "-n", "-P"], env={"PATH": "/opt/bin:/usr/bin"})
    wait_for(lambda: host.read("/shared/ran-usual"), "the job to run")
    [message] = messages(host, "program_missing")
    assert "'gone' is not in the line's PATH, '/opt/bin:/usr/bin'" in message


def test_red_hats_run_parts_has_its_own_rules(host):
    host.write("/usr/bin/run-parts", "#!/bin/bash\n# It skips *.rpmsave, and what jobs.deny lists.\n", 0o755)
    for name, mode in {**DAILY, "old.rpmsave": 0o644, "denied": 0o644}.items():
        host.write(f"/etc/cron.daily/{name}", SCRIPT, mode)
    host.write("/etc/cron.daily/jobs.deny", "denied\n")
    [message] = messages(host, "script_skipped")
    assert message.startswith("run-parts skips /etc/cron.daily/unset, as it is not executable: run chmod +x")


def test_a_script_that_runs_in_another_way_is_no_alarm(host):
    for path in ("daily/linked.sh", "daily/called.sh", "weekly/matched.sh"):
        host.write(f"/etc/cron.{path}", SCRIPT, 0o755)
    host.run("ln -s linked.sh /etc/cron.daily/linked")
    set_crontab(host, "@daily /etc/cron.daily/called.sh\n@weekly run-parts --regex . /etc/cron.weekly\n")
    assert messages(host, "script_skipped") == []


def test_a_cron_tz_that_keeps_the_hosts_time_is_no_alarm(host):
    set_crontab(host, "CRON_TZ=Etc/UTC\n0 9 * * * true\nCRON_TZ=Asia/Tokyo\n0 9 * * * true\n")
    [message] = messages(host, "zone_ignored")
    assert "line 3: Debian cron ignores CRON_TZ" in message and "'Asia/Tokyo'" in message


def test_the_forecast_is_what_adoption_then_does(host, modules):
    set_crontab(host, "@daily echo a\n@daily flock /tmp/l true\n@daily solo -port=3000 true\n#@daily off\n", "alice")
    modules.cron_guarded(name="ours", job="true")
    host.write("/etc/cron.d/app", "@daily bob echo b\n0 0 31 2 * bob echo never\n")
    host.write("/etc/cron.d/e2scrub_all", "@daily root echo scrub\n")  # The package e2fsprogs owns this name.
    host.write("/etc/crontab", "@daily root run-parts /etc/cron.daily\n@daily root echo added\n")
    before = snapshot(host)
    info = modules.cron_guarded_info(forecast=True)
    assert snapshot(host) == before
    lines = [*info["jobs"], *info["unguarded"]]
    assert {line["command"] for line in lines if line["packaged"]} == {"echo scrub", "run-parts /etc/cron.daily"}
    assert [line["name"] for line in lines if line["adoption"] is None] == ["ours"]

    foreseen = {(line["file"], line["line"]): line["adoption"] for line in lines if line["adoption"]}
    adopted = modules.cron_guarded_adopt(all_tables=True)
    taken = {(line["file"], line["line"]) for line in adopted["changed_lines"]}
    assert {place for place, fate in foreseen.items() if fate["taken"]} == taken and len(taken) == 3
    reasons = {(line["file"], line["line"]): line["reason"] for line in adopted["skipped_lines"]}
    whole = {table["file"]: table["reason"] for table in adopted["skipped_tables"]}
    assert len(reasons) == len(whole) == 2
    for place in foreseen.keys() - taken:
        assert foreseen[place]["reason"].endswith(reasons.get(place) or whole[place[0]])
