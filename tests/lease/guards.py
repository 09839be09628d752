"""cronlock's own code, from its schedule to its records, on hosts that are folders and with the clock of a TimedRedis.

Only the job is left out: where a guard would start it, a function is called.
"""

import json
import os
import shutil
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._guard import launch, reporters
from ansible_collections.ops.cronlock.plugins.module_utils._guard.context import Context, Setup
from ansible_collections.ops.cronlock.plugins.module_utils._guard.due import asked_of, timing_of, what_is_due
from ansible_collections.ops.cronlock.plugins.module_utils._guard.redis import lock, scripts
from ansible_collections.ops.cronlock.plugins.module_utils._guard.redis.messages import new_request, parse_reply
from ansible_collections.ops.cronlock.plugins.module_utils._guard.redis.trouble import Unreachable
from ansible_collections.ops.cronlock.plugins.module_utils._guard.starting import report_failure
from ansible_collections.ops.cronlock.plugins.module_utils._model import evidence
from ansible_collections.ops.cronlock.plugins.module_utils._model.errors import GuardError
from ansible_collections.ops.cronlock.plugins.module_utils._model.job import Job
from ansible_collections.ops.cronlock.plugins.module_utils._model.keys import keys_of
from ansible_collections.ops.cronlock.plugins.module_utils._model.ledger import Ledger
from ansible_collections.ops.cronlock.plugins.module_utils._model.pauses import event_of
from ansible_collections.ops.cronlock.plugins.module_utils._model.timeline import followed_by
from ansible_collections.ops.cronlock.plugins.module_utils._store import system, zones
from ansible_collections.ops.cronlock.plugins.module_utils._store.layout import Layout
from ansible_collections.ops.cronlock.plugins.module_utils._store.record_files import JobFiles, Leader
from ansible_collections.ops.cronlock.plugins.module_utils._store.settings import Settings

from lease.timed_redis import LEASE_MS

SETTINGS = Settings({"CRONLOCK_LEASE": str(LEASE_MS // 1000), "CRONLOCK_GRACE": "-1", "CRONLOCK_MAX_SKEW": "0"})
DEPTH = 100


class PowerCut(BaseException):
    """Ends a guard, and lets it do nothing more."""


class Link:
    quorum = None

    def __init__(self, host):
        self._host = host

    def run(self, script, keys, request, seconds=0, deadline=0):
        if self._host.is_cut_off:
            raise Unreachable("no route to Redis")
        reply = self._host.redis.send(script, request.as_dict(), (keys.lock, keys.state))
        return parse_reply(json.dumps(reply).encode())

    run_with_retries = run

    def with_retries(self, attempt, deadline):
        return attempt()


class Keeper:
    has_lost_a_lock = False

    def __init__(self, own_lock, work):
        self.locks, self._work = [own_lock], work

    def run(self, command, attempt):
        return self._work(int(command.environment[b"CRONLOCK_TICK"]), self.locks[0])


class QuietSetup(Setup):
    def __init__(self, job):
        self.job, self.argv, self.environment = job, ["true"], {}

    def explain(self, denied, was_reported):
        pass


class Host:
    def __init__(self, redis, folder, original=None):
        self.redis, self.name = redis, folder.name
        self.job = original and original.job
        self.follower = original and original.follower
        self.is_cut_off = False
        self._layout = Layout(str(folder))
        if original:
            shutil.copytree(original._layout.state, self._layout.state)
        else:
            os.makedirs(f"{self._layout.state}/{os.geteuid()}")
        if self.follower:
            self._note_leader()

    @property
    def files(self):
        return self.files_of(self.job)

    def files_of(self, job):
        return JobFiles(self._layout.state, os.geteuid(), job)

    def apply(self, name, replaces, schedule, **options):
        """What cron_guarded does to the job's records."""
        earlier, its_files = self.job, self.job and self.files
        self.job = Job(guard="cronlock", name=name, schedule=schedule, key="job", job_set="model", **options)
        with self._as_this_host():
            span = zones.span_of(self.job, time.time())
            if earlier and earlier.name != name:
                self.files.history.update(lambda text: its_files.history.read())
                self.files.journal.update(lambda blank: its_files.journal.read())
                self.files.remember_pauses(its_files.pauses.read())
            self.files.journal.update(
                lambda found: found.replace(spans=followed_by(found.spans, span)).with_former_names(replaces, name)
            )
        if not self.is_cut_off:
            self.tell_redis(self.job)

    def apply_follower(self, schedule):
        options = {"schedule": schedule, "zone": "UTC", "after": (self.job.name,)}
        self.follower = Job(guard="cronlock", name="upload", key="follower", job_set="model", **options)
        with self._as_this_host():
            span = zones.span_of(self.follower, time.time())
            self.files_of(self.follower).journal.update(
                lambda found: found.replace(spans=followed_by(found.spans, span))
            )
        self._note_leader()
        if not self.is_cut_off:
            self.tell_redis(self.follower)

    def _note_leader(self):
        leader = Leader(uid=os.geteuid(), job=self.job.replace(program=self._layout.program("cronlock")))
        self.files_of(self.follower).leaders.update(lambda text: leader.line())

    def tell_redis(self, job, action=None):
        """What a task does last, and with an action what `cronctl pause --fleet` and `resume --fleet` do."""
        files = self.files_of(job)
        journal, name = files.journal.read(), job.name
        with self._as_this_host():
            request = new_request(SETTINGS, name=name, ledger=name, formerly=journal.formerly).replace(
                spans="".join(span.line() for span in journal.spans),
                pauses=files.pauses.read(),
                event=event_of(action, None, self.name) if action else "",
            )
            files.remember_pauses(Link(self).run(scripts.PREPARE, keys_of(SETTINGS.prefix, job.key), request).pauses)

    def launch(self, job, work, **variables):
        """`work` stands for the job. It is given its tick and its lock, and returns an Ending."""
        files, folder = self.files_of(job), self._layout.state
        with self._as_this_host() as patch:
            patch.setattr(launch, "Keeper", lambda context, orphaned: Keeper(context.lock, work))
            timing = timing_of(job)
            due = what_is_due(job, timing, asked_of(variables), files)
            if due is None:
                return
            its_reporters = reporters.Reporters(job, folder, due)
            own = lock.RedisLock(job, ["true"], SETTINGS, timing, due, files.journal, its_reporters.history)
            parts = {"setup": QuietSetup(job), "lock": own, "group_lock": None, "reporters": its_reporters}
            try:
                launch.Launch(Context(timing=timing, due=due, **parts)).run()
            except GuardError as error:
                report_failure(job, folder, error, 201, due)
            except PowerCut:
                return

    def ledger(self):
        with self._as_this_host():
            journal = self.files.journal.read()
            own = evidence.on_host(self.job, zones.timeline_of(journal.spans), journal, self.files.log(journal))
            own = own.replace(pause_log=self.files.pauses.read())
            keys = keys_of(SETTINGS.prefix, self.job.key)
            status = Link(self).run(scripts.STATUS, keys, new_request(SETTINGS).replace(depth=DEPTH)).key
            is_rival = lambda name: self.job.pinned  # noqa: E731
            return Ledger(
                evidence.with_fleet(own, status, journal.former_names, is_rival, DEPTH, time.time()), time.time()
            )

    @contextmanager
    def _as_this_host(self):
        def seconds(*clock):
            return self.redis.now / 1000

        def sleep(fds, until):
            self.redis.pass_time(max(round((until - seconds()) * 1000), 0))

        with pytest.MonkeyPatch.context() as patch, _no_standard_error():
            patch.setattr(time, "time", seconds)
            patch.setattr(time, "clock_gettime", seconds)
            patch.setattr(system, "readable", sleep)
            patch.setattr(os, "uname", lambda: SimpleNamespace(nodename=self.name))
            patch.setattr(os, "isatty", lambda fd: False)
            patch.setattr(os, "fsync", lambda fd: None)
            patch.setattr(reporters, "syslog", lambda *message: None)
            patch.setattr(lock, "Link", lambda settings: Link(self))
            yield patch


@contextmanager
def _no_standard_error():
    with ExitStack() as undo, open(os.devnull, "w") as nowhere:
        kept = os.dup(2)
        undo.callback(os.close, kept)
        undo.callback(os.dup2, kept, 2)
        os.dup2(nowhere.fileno(), 2)
        yield
