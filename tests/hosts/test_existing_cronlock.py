"""Nothing that we install or rewrite may move a hand-written cronlock line to another lock."""

import pytest

from support.modules import crontab, set_crontab

pytestmark = pytest.mark.hosts
STAND_IN = "#!/bin/bash\necho $CRONLOCK_HOST\n"


def test_the_config_holds_no_defaults_and_overrides_no_line(host, modules):
    set_crontab(host, "@daily CRONLOCK_HOST=store CRONLOCK_DB=3 cronlock mail\n")
    assert "line 1 has its own CRONLOCK_HOST" in modules.refusal("cronlock_config", settings={"host": "other"})
    modules.cronlock_config(settings={"host": "store", "db": 0, "port": 6379, "use_sentinel": False})
    assert host.read("/etc/cronlock.conf").splitlines()[1:] == ["CRONLOCK_HOST=store"]


def test_a_linked_original_with_its_own_config_is_not_replaced(host, modules):
    host.write("/opt/cronlock/cronlock", STAND_IN, 0o755)
    host.write("/opt/cronlock/cronlock.conf", "CRONLOCK_HOST=store\n")
    host.run("ln -s /opt/cronlock/cronlock /usr/local/bin/")
    assert "/opt/cronlock/cronlock.conf" in modules.cronlock_guards()["warnings"][0]
    assert host.read("/usr/local/bin/cronlock") == STAND_IN


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        *(
            (call, "reads /home/alice/bin/cronlock.conf")
            for call in ("~/bin/cronlock", "$HOME/bin/cronlock", "cronlock")
        ),
        ("bin/cronlock", "write its full path"),
        ("CRONLOCK_CONFIG=/srv/mail.conf cronlock", "/srv/mail.conf sets its key"),
    ],
)
def test_a_lock_that_a_config_file_decides_is_not_guessed(host, modules, call, reason):
    host.write("/home/alice/bin/cronlock", STAND_IN, 0o755, "alice")
    host.write("/home/alice/bin/cronlock.conf", "CRONLOCK_PREFIX=app.\n")
    host.write("/srv/mail.conf", "CRONLOCK_KEY=mailer\n")
    table = f"PATH=/home/alice/bin:/usr/bin\n#Ansible: mailer\n@daily {call} mail\n"
    set_crontab(host, table, "alice")
    assert reason in modules.cron_guarded_adopt(user="alice")["skipped_lines"][0]["reason"]
    takeover = {"name": "mailer", "job": "mail", "user": "alice", "guard": "cronlock"}
    message = modules.refusal("cron_guarded", **takeover)
    assert (reason in message or "sets CRONLOCK_CONFIG" in message) and crontab(host, "alice") == table


def test_an_adopted_line_and_one_that_was_left_exclude_each_other(fleet_host, modules):
    modules.cronlock_guards()
    line = "/usr/local/bin/cronlock echo 'mailed all'"
    set_crontab(fleet_host, f"0 8 * * * {line}\n")
    [job] = modules.cron_guarded_adopt()["jobs"]
    assert fleet_host.run(job["entry"].split(None, 5)[-1]).stdout == "mailed all\n"
    assert fleet_host.run(line, check=False).returncode == 200


def test_a_job_takes_over_a_line_only_with_the_key_that_a_new_host_needs_too(fleet_host, modules):
    table = "0 8 * * * CRONLOCK_KEY=old cronlock mail\n"
    set_crontab(fleet_host, table)
    mailer = {"name": "mailer", "schedule": "0 8 * * *", "job": "mail", "guard": "cronlock"}
    assert "run the job too: set key: 'old'" in modules.refusal("cron_guarded", **mailer)
    assert crontab(fleet_host) == table
    assert [job["key"] for job in modules.cron_guarded(**mailer, key="old")["jobs"]] == ["old"]

    set_crontab(fleet_host, crontab(fleet_host).replace(" --pinned", ""))  # As 1.1.1 wrote it without the option.
    assert "set key: 'old'" in modules.refusal("cron_guarded", **mailer)
