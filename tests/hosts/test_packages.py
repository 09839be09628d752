"""Which files a package owns. dpkg is the real one; scripts say what rpm and apk do."""

import pytest

from support.modules import MODULE_ENV, PYTHON

pytestmark = pytest.mark.hosts
ASK = """
import sys
from ansible_collections.ops.cronlock.plugins.module_utils._host.cron.packages import owned_by_packages
answer = owned_by_packages(sys.argv[1:])
print(sorted(answer) if isinstance(answer, frozenset) else answer)
"""
OURS, THEIRS = "/etc/cron.d/app", "/etc/crontab"


def owned(host, *paths):
    return host.run([PYTHON, "-c", ASK, *paths], env=MODULE_ENV).stdout.strip()


def install_manager(host, name, database, script):
    host.write(database, "packages")
    host.write(f"/usr/bin/{name}", f"#!/bin/sh\n{script}\nexit 1\n", 0o755)


def test_dpkg_owns_its_files_and_links_to_them_and_no_name_is_a_pattern(host):
    for path in (OURS, "/etc/cron*", "/etc/cront[a]b"):
        host.write(path, "")
    host.run(["ln", "-s", THEIRS, "/etc/cron.d/link"])
    answer = owned(host, OURS, THEIRS, "/etc/cron*", "/etc/cront[a]b", "/etc/cron.d/link", "/etc/cron.d/missing")
    assert answer == str(["/etc/cron.d/link", THEIRS])


def test_other_package_managers_are_asked_and_no_answer_is_not_taken_for_unowned(host):
    host.write(OURS, "")
    host.write("/var/lib/dpkg/status", "nonsense\n")
    assert f"did not say who owns {OURS}" in owned(host, OURS)
    host.write("/var/lib/dpkg/status", "")
    assert "no database of dpkg, rpm or apk" in owned(host, OURS)

    apk = f"echo {THEIRS} is owned by cronie-1.7.2-r0; echo ERROR: {OURS}: Could not find owner package >&2"
    install_manager(host, "apk", "/lib/apk/db/installed", apk)
    assert owned(host, OURS, THEIRS) == str([THEIRS])
    host.write("/lib/apk/db/installed", "")

    unowned = f"echo file {OURS} is not owned by any package"
    install_manager(host, "rpm", "/var/lib/rpm/rpmdb.sqlite", f"{unowned}; echo /etc/cron.daily; echo {THEIRS}")
    assert owned(host, OURS, THEIRS) == str([THEIRS])
    install_manager(host, "rpm", "/var/lib/rpm/rpmdb.sqlite", f"echo error: cannot open Packages >&2; {unowned}")
    assert "cannot open Packages" in owned(host, OURS)
