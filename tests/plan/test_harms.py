"""tests/hosts/test_harms_on_hosts.py holds the same searches against real processes."""

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._plan.harms import harms_of, problems_of_guarding
from hypothesis import given
from hypothesis import strategies as st

from support.manual import blocks
from support.planning import PaperHost, PaperScripts, adopt
from support.searches import FIND_THE_GUARD, MISS_THE_GUARD

SEARCH = "pgrep -f sync.sh && exit\n"


def harms(command, files=(), above="", **options):
    host = PaperHost({"alice": above})
    [row] = host.apply(**{"name": "nightly", "job": command, "user": "alice", **options}).rows
    return harms_of(row, PaperScripts(files))


def kinds(*arguments, **options):
    return [harm.kind for harm in harms(*arguments, **options)]


@pytest.mark.parametrize("search", FIND_THE_GUARD)
def test_a_search_that_finds_the_guard_is_a_harm(search):
    [harm] = harms("/shared/sync.sh", {"/shared/sync.sh": f"#!/bin/bash\n{search}\n"})
    assert "in '/shared/sync.sh' searches the process list, where it finds the guard" in harm.reason


@pytest.mark.parametrize("search", MISS_THE_GUARD)
def test_a_search_that_misses_the_guard_is_none(search):
    assert harms("/shared/sync.sh", {"/shared/sync.sh": f"#!/bin/bash\n{search}\n"}) == []


def test_the_manuals_script_finds_its_guard():
    [script] = blocks("docs/harms.md", "sh")
    assert kinds("/srv/sync.sh", {"/srv/sync.sh": script}) == ["finds_its_guard"]


def test_a_jobs_name_is_among_what_a_search_finds():
    command = "pgrep -f '[q]ueue-worker' || /srv/restart"
    assert kinds(command, name="restart queue-worker") == ["finds_its_guard"]
    assert kinds(command, name="restart the worker") == []


@pytest.mark.parametrize(
    ("path", "text", "verdict"),
    [
        ("/a/sync.py", "os.system('pgrep -f sync.py')", "where it finds"),
        ("/a/sync.py", 'run(["pgrep", "-f", "sync.py"])', "where it finds"),
        ("/a/sync.php", '<?php\nexec("ps aux | grep sync.php | grep -v grep", $out);', "where it finds"),
        ("/a/sync.pl", "my $n = `ps ax | grep -c $0`;", "where it finds"),
        ("/a/sync.php", '<?php\nexec("ps aux | grep " . basename(__FILE__));', "may find"),
        ("/a/sync.py", 'os.system(f"pgrep -f {name}")', "may find"),
        ("/a/sync.sh", 'pgrep -f "$1"', "may find"),
        ("/a/sync.sh", 'N=other\nN=$2\npgrep -f "$N"', "may find"),
    ],
)
def test_searches_are_found_in_any_language_and_an_unknown_pattern_is_not_fine(path, text, verdict):
    [harm] = harms(path, {path: text})
    assert verdict in harm.reason


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("bin/sync.sh", {}),
        ("~/bin/sync.sh", {}),
        ("$HOME/bin/sync.sh >/dev/null 2>&1", {}),
        ("cd bin && ./sync.sh", {}),
        ("cd ~alice/bin; bash -e sync.sh", {}),
        ("sh sync.sh", {"chdir": "~/bin"}),
        ("$APP/sync.sh", {"job_env": {"APP": "/home/alice/bin"}}),
        ("sync.sh", {"above": "PATH=/bin:/home/alice/bin\n"}),
        ("D=bin; [ -x $D/sync.sh ] && nice -n 5 timeout 1h sudo -u bob $D/sync.sh", {}),
        ("/bin/bash -l -c 'cd bin && flock -n /run/l ./sync.sh'", {}),
        (". bin/sync.sh", {}),
        ("/srv/outer sync.sh", {}),
    ],
)
def test_a_script_is_found_however_the_line_starts_it(command, options):
    files = {"/home/alice/bin/sync.sh": SEARCH, "/srv/outer": '. "$(dirname "$0")/lib"', "/srv/lib": "~/bin/sync.sh"}
    assert kinds(command, files, **options) == ["finds_its_guard"]


def test_a_file_that_is_only_an_argument_is_not_read():
    assert (
        kinds("nice gzip /srv/sync.sh; php -c /srv/sync.sh x; python3 -m a /srv/sync.sh", {"/srv/sync.sh": None}) == []
    )


def test_a_script_that_cannot_be_read_is_not_fine():
    assert "alice cannot read /srv/a" in str(*harms("/srv/a", {"/srv/a": None}))
    assert "which file '$APP/run'" in str(*harms(". /srv/env; $APP/run"))
    many = {f"/srv/{number}": "true" for number in range(50)}
    assert "more than 40 scripts" in str(*harms("/srv/all", {**many, "/srv/all": "\n".join(many)}))


@pytest.mark.parametrize(
    "command",
    [
        "cd /app && php artisan schedule:run >> /dev/null 2>&1",
        "/usr/bin/php /shop/bin/magento cron:run 2>&1 | grep -v 'Ran jobs'",
        "docker exec app php spark tasks:run",
        "php /moodle/admin/cli/cron.php",
        "/srv/wrapper",
    ],
)
def test_a_dispatcher_is_a_harm(command):
    assert kinds(command, {"/srv/wrapper": "#!/bin/sh\nexec php yii schedule/run\n"}) == ["dispatcher"]


def test_other_commands_of_a_framework_are_none():
    files = {"/app/artisan": "#!/usr/bin/env php\nhelp('schedule:run');", "/srv/a": "# not schedule:run\n"}
    assert kinds("php /app/artisan backup:run; /srv/a", files) == []


@pytest.mark.parametrize(
    ("text", "tool"),
    [
        ("# Begin Whenever generated tasks for: a\n\n@daily a\n\n# End Whenever generated tasks for: a\n", "whenever"),
        ("#~ MAGENTO START 1f\n@daily a\n#~ MAGENTO END 1f\n", "Magento"),
        ("# HEADER: This file was autogenerated at noon by puppet.\n# Puppet Name: a\nA=1\n@daily a\n", "Puppet"),
        ("# Chef Name: a\n@daily a\n", "Chef"),
        ("# Lines below here are managed by Salt, do not edit\n# SALT_CRON_IDENTIFIER:a\n@daily a\n", "Salt"),
        ("@daily manage.py crontab run 1f # django-cronjobs for a\n", "django-crontab"),
    ],
)
def test_adoption_leaves_another_tools_line_and_takes_those_around_it(text, tool):
    host = PaperHost({"root": f"@daily before\n{text}@daily after\n"})
    [skipped] = adopt(host, "root").skipped
    assert skipped.reason.startswith(f"{tool} writes this line") and text in host.texts["root"]


def test_adoption_leaves_a_file_that_another_tool_writes():
    host = PaperHost({"/etc/cron.d/a": "# Generated by Chef. Changes will be overwritten.\n@daily root a\n"})
    assert adopt(host, "/etc/cron.d/a").skipped[0].reason.startswith("Chef writes")


def test_verification_warns_of_guarded_lines_only():
    host = PaperHost({"root": "@daily /srv/sync.sh\n"})
    adopt(host, "root")
    host.texts["root"] += "@daily /srv/sync.sh -a\n@daily solo -port=3000 /srv/sync.sh -b\n"
    host.texts["root"] += "# Chef Name: c\n@daily solo -port=3001 c\n"
    problems = list(problems_of_guarding(host.table("root").rows, PaperScripts({"/srv/sync.sh": SEARCH})))
    assert [(problem.severity, problem.kind) for problem in problems] == [("warning", "finds_its_guard")] * 2
    assert "line 1: " in problems[0].message and "line 3: " in problems[1].message


@pytest.mark.parametrize("pattern", ["(a+)+b", ".*" * 100 + "#", "(a|a)" * 60 + "#", "$A"])
def test_no_pattern_keeps_the_task_busy(pattern):
    script = f"A=$A$A$A$A$A$A$A$A$A$A$A$A$A$A$A$A\npgrep -f '{pattern}'"
    assert kinds(f"/srv/a {'a' * 800}", {"/srv/a": script}) in ([], ["finds_its_guard"])


pieces = st.sampled_from(
    [
        *"'\"\\$`|&;(){}[]<>=*+?^~# \n-a/",
        *("pgrep -f ", "ps ax | ", "grep ", "awk ", "-e ", "-F ", "cd ", "sh -c ", "sudo -u ", "/srv/a ", "A=", "$A"),
    ]
)


@given(st.lists(pieces, max_size=20).map("".join))
def test_any_script_can_be_judged(text):
    assert set(kinds("/srv/a", {"/srv/a": text})) <= {"finds_its_guard"}
