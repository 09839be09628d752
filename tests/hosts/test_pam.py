"""The check of accounts finds what PAM would refuse, and changes nothing."""

import re

import pytest

from support.modules import PYTHON, Modules, set_crontab

pytestmark = pytest.mark.hosts
USERS = ("healthy", "expired", "aged", "reset", "barred")
EXPIRED = {"expired", "aged", "reset"}
UNIX = "account required pam_unix.so\n"
FAIL_TO_LOG_IN = """
import ctypes, sys
pam, handle, conversation = ctypes.CDLL("libpam.so.0"), ctypes.c_void_p(), (ctypes.c_void_p * 2)()
pam.pam_start(b"mistype", sys.argv[1].encode(), conversation, ctypes.byref(handle))
pam.pam_authenticate(handle, 0x8000)
"""


@pytest.fixture
def host(lab, system):
    host = lab.add_host("web1", users=USERS, system=system)
    for user in USERS:
        set_crontab(host, "@daily true\n", user)
    Modules(host).cron_guarded(jobs=[{"name": user, "user": user, "job": "true"} for user in USERS])
    host.run("chage -E 1 expired; chage -d 1 -M 1 aged; chage -d 0 reset")
    host.run("chage -d $(date +%F) -M 90 -E 2099-01-01 healthy")
    host.write("/etc/security/access.conf", "-:barred:cron\n")
    host.write("/srv/hook", "#!/bin/sh\necho ran >>/shared/hook\n", 0o755)
    host.write("/etc/pam.d/mistype", "auth required pam_faillock.so authfail nodelay\n")
    host.run("mkdir -p /run/faillock")
    host.run([PYTHON, "-c", FAIL_TO_LOG_IN, "healthy"])
    assert failed_logins(host) == 1
    return host


def failed_logins(host):
    return host.run("faillock --user healthy").stdout.count("mistype")


def refused(host, rules):
    host.write(f"/etc/pam.d/{host.system.cron_service}", rules)
    said = " ".join(problem["message"] for problem in Modules(host).problems())
    assert failed_logins(host) == 1 and not host.read("/shared/hook")
    return set(re.findall(r"no job of (\w+), as PAM refuses", said))


@pytest.mark.parametrize("system", [None, "cronie"])
def test_failed_logins_stay_counted_and_no_program_runs(host):
    host.run("echo 'account required pam_faillock.so' >>/etc/pam.d/common-account")
    host.write("/srv/rules", "-ACCOUNT optional \\\n  pam_exec.so /srv/hook # Tells of each login.\n")
    host.write("/etc/pam.d/site", "account include /srv/rules\naccount required pam_access.so\n")
    assert refused(host, "account substack site\n@include common-account\n") == {*EXPIRED, "barred"}
    Modules(host, check_mode=True).cron_guarded(name="new", user="healthy", job="true")
    Modules(host).cron_guarded_info()
    assert failed_logins(host) == 1


def test_a_module_that_is_left_out_neither_hides_nor_invents_a_refusal(host):
    hook = "pam_exec.so /srv/hook\n"
    jump = "account [success=1 default=ignore]"
    assert refused(host, f"{jump} pam_permit.so\naccount required {hook}{UNIX}") == EXPIRED
    assert refused(host, f"account sufficient {hook}{UNIX}") == EXPIRED
    assert refused(host, f"{jump} {hook}account requisite pam_deny.so\n{UNIX}") == EXPIRED
    assert refused(host, f"account [success=die default=ignore] {hook}{UNIX}") == EXPIRED
    assert refused(host, f"account required {hook}account required pam_permit.so\n") == set()
    assert refused(host, f"account required {hook}account required pam_not_installed.so\n") == set(USERS)


def test_the_default_service_is_no_way_round(host):
    host.write("/etc/pam.d/other", f"account required pam_faillock.so\n{UNIX}")
    assert refused(host, "session required pam_permit.so\n") == EXPIRED


def test_a_pam_that_cannot_read_a_copy_is_asked_only_if_that_is_harmless(host):
    library = host.run("ls /usr/lib/*/libpam.so.0").stdout.strip()
    as_before_1_4 = host.path(library).read_bytes().replace(b"pam_start_confdir\0", b"pam_start_missing\0")
    host.write(library, as_before_1_4)
    assert refused(host, f"account required pam_access.so\n{UNIX}") == {*EXPIRED, "barred"}
    assert refused(host, f"account required pam_access.so\naccount required pam_faillock.so\n{UNIX}") == EXPIRED
