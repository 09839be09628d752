"""What a line needs is looked for as its shell would, on a made-up disk."""

import os
import threading
from types import SimpleNamespace

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.dialect import BUSYBOX
from ansible_collections.ops.cronlock.plugins.module_utils._host.inspect import disk as programs
from ansible_collections.ops.cronlock.plugins.module_utils._plan.checks.programs import Disk, why_not_found
from hypothesis import given
from hypothesis import strategies as st

from support.planning import PaperHost, adopt

TOOLS = (
    "sh",
    "bash",
    "zsh",
    "nice",
    "ionice",
    "timeout",
    "flock",
    "env",
    "php",
    "sleep",
    "gzip",
    "mount",
    "sudo",
    "grep",
)
FILES = {
    **{f"/usr/bin/{name}": "program" for name in TOOLS},
    **dict.fromkeys(("/bin/sh", "/bin/bash", "/usr/local/bin/wp", "/srv/run", "/root/bin/own"), "program"),
    **dict.fromkeys(("/srv/artisan", "/srv/env"), "not executable"),
    **dict.fromkeys(("/", "/srv", "/root", "/mnt"), "folder"),
    "/nfs/run": "unknown",
}
DISK = Disk(lambda path: FILES.get(os.path.normpath(path), "missing"), lambda shell: shell.endswith("/sh"), "/usr/bin")


def said_of(host):
    [row] = host.table("root").rows
    return str(why_not_found(row, "/root", DISK) or "")


def said(command, above=""):
    return said_of(PaperHost({"root": f"{above}\n@daily {command}\n"}))


@pytest.mark.parametrize(
    "command",
    [
        "/srv/gone --all >/dev/null 2>&1",
        "'/srv/gone'",
        "A=b /srv/gone",
        "cd /srv && ./gone",
        "cd / && cd srv; ./gone",
        "(cd /srv && ./gone)",
        "/srv/run | /srv/gone",
        r"/srv/run >/mnt/$(date +\%F) && /srv/gone",
        r"sleep $((RANDOM \% 60)); /srv/gone",
        "nice -n 10 ionice -c3 timeout 30m /srv/gone",
        "flock -n /run/lock /srv/gone",
        "env A=b /srv/gone",
        "exec /srv/gone",
        "php /srv/gone",
        "cd /srv && php gone",
        "sh /srv/gone",
        "bash -lc 'cd /srv && ./gone'",
        ". /srv/gone; run",
        ". /srv/env; /srv/gone",
        "cd /srv/gone && run",
        "test -d /srv && /srv/gone",
        "test -e /run/systemd/system || /srv/gone",
        "if [ ! -d /run/systemd/system ]; then /srv/gone; fi",
        r"[ $(date +\%d) -le 7 ] && /srv/gone",
    ],
)
def test_what_is_not_there_is_named(command):
    assert "'/srv/gone' does not exist" in said(command)


@pytest.mark.parametrize(
    "command",
    [
        "cd /srv && ./run && php artisan | gzip",
        '~/bin/own; $HOME/bin/own; "$HOME"/bin/own; "${HOME}/bin/own"; bin/own',
        "umask 077; ulimit -n 9; export A=b; echo hi; : ; true",
        "test -x /srv/gone && /srv/gone",
        "[ -x /srv/gone ] || exit 0; /srv/gone",
        "[ -x /srv/gone ] || echo no; /srv/gone",
        "[ ! -x /srv/gone ] || /srv/gone",
        "if [ -x /srv/gone ]; then /srv/gone; fi",
        "if ! test -x /srv/run; then /srv/gone; fi",
        "if [ -x /srv/run ]; then /srv/run; else /srv/gone; fi",
        "test -x /srv/run && /srv/run || /srv/gone",
        "test -x /srv/run || { cd / && gone; }",
        "test -f /etc/primary && /srv/gone",
        "command -v gone >/dev/null && gone",
        r"test -x /usr/bin/certbot -a \! -d /run/systemd/system && perl -e 'sleep 9' && certbot -q renew",
        r"if [ $(date +\%w) -eq 0 ] && [ -x /srv/gone ]; then /srv/gone; fi",
        '[ "$(hostname)" = db1 ] && /srv/gone',
        "grep -q primary /etc/role && /srv/gone",
        "if /srv/run; then /srv/gone; fi",
        "mount /mnt && /mnt/gone",
        "/srv/run >/mnt/new && sh /mnt/new",
        ". /srv/env && gone && ./gone",
        "PATH=/opt:$PATH gone",
        "export PATH=/opt; gone",
        'eval "$(/srv/run)"; gone',
        "bash -lc gone",
        "$APP/gone; /srv/*/gone; `gone`; ~alice/gone",
        "cd $APP && ./gone",
        "(cd /srv && ./run); bin/own",
        "f() { /srv/run; }; f",
        "for name in a b; do $name; done",
        "case $A in a) /srv/run;; gone) ;; esac",
        "echo ${A:-a; gone}",
        "sudo -u alice gone",
        "timeout -s KILL 5 /srv/run",
        "flock -E 0 /run/lock /srv/run",
        "flock /run/lock -c 'cd /srv; ./run'",
        "php -r 'gone();'",
        "/nfs/run",
        "/srv/run # gone; gone",
        "/srv/run%gone",
    ],
)
def test_what_is_there_or_tested_for_or_beyond_telling_is_no_alarm(command):
    assert said(command) == ""


@pytest.mark.parametrize(
    ("above", "command", "words"),
    [
        ("", "wp cron", "'wp' is not in the line's PATH, '/usr/bin': write /usr/local/bin/wp"),
        ("PATH=/usr/local/bin", "wp cron", ""),
        ("PATH=$PATH:/opt", "gzip", "'gzip' is not in the line's PATH, '$PATH:/opt'"),
        ("", "~/gone", "'/root/gone' does not exist"),
        ("HOME=/srv", "./run; ~/run", ""),
        ("", "/srv/artisan", "'/srv/artisan' is not executable"),
        ("", "source /srv/env && run", "/bin/sh has no 'source'"),
        ("SHELL=/bin/bash", "source /srv/env && run", ""),
        ("SHELL=/bin/bash", "(( a > 1 )) && run", ""),
        ("SHELL=/bin/bash\nBASH_ENV=/srv/env", "gone", ""),
        ("SHELL=/usr/bin/zsh", "gone", ""),
        ("SHELL=/bin/gone", "/srv/run", "'/bin/gone' does not exist"),
    ],
)
def test_the_tables_variables_count(above, command, words):
    assert words in said(command, above) and bool(said(command, above)) == bool(words)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"job": "./run", "chdir": "/srv"}, ""),
        ({"job": "./run"}, "'/root/run' does not exist"),
        ({"job": "/srv/run", "chdir": "~/gone"}, "the folder '/root/gone' does not exist"),
        ({"job": "wp", "job_env": {"PATH": "/usr/local/bin"}}, ""),
    ],
)
def test_a_managed_job_is_followed_inside_its_guard(options, words):
    host = PaperHost()
    host.entry(**options)
    assert words in said_of(host) and bool(said_of(host)) == bool(words)


def test_adoption_does_not_hide_it():
    host = PaperHost({"root": "@daily cd /srv && ./gone\n"})
    assert not adopt(host, "root").skipped and "'/srv/gone' does not exist" in said_of(host)


PIECES = [
    "cd",
    ".",
    "test",
    "[",
    "]",
    "-x",
    "!",
    "if",
    "then",
    "&&",
    "||",
    ";",
    "(",
    ")",
    "'",
    '"',
    "$HOME",
    "~",
    "sh",
    "-c",
    "nice",
    "flock",
    "solo",
    "/srv/run",
    "A=b",
    ">",
    "\\",
    "$(",
    "-",
]


@given(st.lists(st.sampled_from([*PIECES, " ", " ", " "]), max_size=12), st.sampled_from(["", " "]))
def test_any_text_gets_an_answer_and_a_missing_first_program_is_not_excused_by_what_follows(pieces, blank):
    said(f": ; {blank.join(pieces)}")
    assert "'/srv/gone'" in said(f"/srv/gone ; {blank.join(pieces)}")


def test_a_disk_that_never_answers_is_reported_and_does_not_hang_verification(monkeypatch):
    mounted_again = threading.Event()

    def kind_of(path):
        if path.startswith("/nfs/"):
            mounted_again.wait()
        return DISK.kind_of(path)

    monkeypatch.setattr(programs, "_kind_of", kind_of)
    monkeypatch.setattr(programs, "PATIENCE", 0.2)
    rows = PaperHost({"root": "@daily /srv/gone\n@daily /nfs/run\n"}).table("root").rows
    found = programs.search_for_programs(rows, SimpleNamespace(dialect=BUSYBOX))
    mounted_again.set()
    assert list(found.failures) == rows[:1] and "line 2" in found.unfinished.cause
