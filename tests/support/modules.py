"""Runs the collection's modules on a lab host directly, which is quicker than through Ansible."""

import json
import re
import time
from functools import cache
from pathlib import Path

import ansible
from ansible_collections.ops.cronlock.plugins.module_utils._store.layout import fingerprint_of, sources_in
from ansible_collections.ops.cronlock.plugins.plugin_utils._runtime import RUNTIME_FOLDER, archive_of

from lab.waiting import wait_for
from support import COLLECTIONS

PACKAGE = "ansible_collections.ops.cronlock.plugins.modules"
PYTHON = "/usr/bin/python3"  # The host's, which LAB_PYTHON can replace.
SITE_PACKAGES = Path(ansible.__file__).parents[1]
MODULE_ENV = {"PYTHONPATH": f"{COLLECTIONS}:{SITE_PACKAGES}"}


class ModuleFailed(AssertionError):
    pass


@cache
def runtime_in(folder):
    sources = sources_in(str(folder))
    return {"fingerprint": fingerprint_of(sources), "archive": archive_of(sources)}


def module_command(name):
    return [PYTHON, "-m", f"{PACKAGE}.{name}"]


def module_input(options, check_mode=False):
    """The runtime is sent along as the action would send it, unless `options` has its own, or `...` for none."""
    options = {
        "runtime": runtime_in(RUNTIME_FOLDER),
        **options,
        "_ansible_check_mode": check_mode,
        "_ansible_diff": True,
    }
    return json.dumps({"ANSIBLE_MODULE_ARGS": {name: value for name, value in options.items() if value is not ...}})


class Modules:
    """`Modules(host).cron_guarded(name=...)` returns the result, and raises if the module fails."""

    def __init__(self, host, user="root", check_mode=False, env=None, **common_options):
        self._host, self._user, self._check_mode = host, user, check_mode
        self._env, self._common_options = MODULE_ENV | (env or {}), common_options

    def __getattr__(self, name):
        def succeed(**options):
            result = self.attempt(name, **options)
            if result.get("failed"):
                raise ModuleFailed(result["msg"])
            return result

        return succeed

    def attempt(self, module, /, **options):
        stdin = module_input(self._common_options | options, self._check_mode)
        done = self._host.run(module_command(module), self._user, stdin, self._env, check=False, timeout=180)
        assert done.stdout.strip(), done.stderr
        result = json.loads(done.stdout)
        # Newer releases of ansible-core wrap each warning.
        warnings = result.get("warnings", [])
        return {**result, "warnings": [each if isinstance(each, str) else each["event"]["msg"] for each in warnings]}

    def refusal(self, module, /, **options):
        result = self.attempt(module, **options)
        assert result.get("failed"), result
        return result["msg"]

    def problems(self, **options):
        found = self.attempt("cron_guarded_verify", **options)["problems"]
        return [problem for problem in found if problem["kind"] != "cron_not_running"]


def crontab(host, user="root"):
    return host.run(["crontab", "-u", user, "-l"], check=False).stdout


def set_crontab(host, text, user="root"):
    host.run(["crontab", "-u", user, "-"], input=text)


def command_of(job):
    """A returned entry as cron hands it to a shell."""
    return job["entry"].split(None, (1 if job["schedule"].startswith("@") else 5) + ("/spool/" not in job["file"]))[-1]


HOLD = "echo $$ >/shared/pid; while [ ! -e /shared/finish ]; do sleep 0.1; done"


def launch(host, job, **options):
    """Run a returned entry once, as cron would."""
    return host.run(command_of(job), job["user"], **{"check": False, **options})


def hold(host, job):
    """Start an entry whose command is HOLD. Returns the shell that started it, and the job's pid."""
    host.path("/shared/pid").unlink(missing_ok=True)
    process = host.spawn(command_of(job), job["user"])
    return process, wait_for(lambda: host.read("/shared/pid").strip(), "the job to start")


def guard_and_watchdog(host, job_pid):
    watchdog = host.run(f"ps -o ppid= -p {job_pid}").stdout.strip()
    return host.run(f"ps -o ppid= -p {watchdog}").stdout.strip(), watchdog


def snapshot(host):
    """Every file that the collection might touch."""
    folders = "/etc/cron.d /etc/cronlock.conf* /var/spool/cron /usr/local/bin /usr/local/lib /var/lib/cronlock /home"
    return host.run(f"find {folders} -type f -exec md5sum {{}} + 2>/dev/null | grep -v /.ansible/ | sort").stdout


def backdate(host, hours=1):
    """As if root's jobs had been applied so long ago, since when no cron has run."""
    for journal in host.path("/var/lib/cronlock/0").glob("*.journal"):
        journal.write_text(re.sub(r"since=[0-9.]+", f"since={time.time() - hours * 3600:.3f}", journal.read_text()))


def backdate_redis(store, hours=1):
    """As if Redis had kept the state of each job for so long."""
    script = "for _, key in ipairs(redis.call('keys', '*')) do redis.pcall('hset', key, 'proof_since', ARGV[1]) end"
    since = f"{(time.time() - hours * 3600) * 1000:.0f}"
    store.run(["redis-cli", "-e", "eval", script, "0", since], env={"REDISCLI_AUTH": "hunter2"})
