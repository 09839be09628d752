"""A probe for a person who is waiting: it gives up on a Redis that hangs after three seconds in all."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait

from .._crontab.table import Row
from .._host import fleet
from .._host.caller import by_caller, is_fleet_job
from .._host.probe import Probe
from .._refusal import Problem

_USUAL_TIME = 1.0
_TIME_FOR_ONE_KEY = 2.0
_MOST_AT_ONCE = 64
_NO_ANSWER = fleet.RedisAnswer("", Problem(f"Redis did not answer within {_USUAL_TIME + _TIME_FOR_ONE_KEY:.0f} s"))


class ImpatientProbe(Probe):
    def ask_redis(self, rows: Iterable[Row]) -> None:
        """Each user's cronlock asks at the same time. One that is left behind ends at its own timeout."""
        pool = ThreadPoolExecutor(_MOST_AT_ONCE)
        groups = by_caller(filter(is_fleet_job, rows)).values()
        questions = {pool.submit(fleet.ask_redis, group): group for group in groups}
        slow = wait(questions, _USUAL_TIME).not_done
        # Many keys take long on a distant Redis too. A question about one tells that from a Redis that hangs.
        samples = {question: pool.submit(fleet.ask_redis, questions[question][:1]) for question in slow}
        wait(samples.values(), _TIME_FOR_ONE_KEY)
        for question, group in questions.items():
            if question.done() or samples[question].done():
                self._redis_answers.update(question.result())
            else:
                self._redis_answers.update(dict.fromkeys(group, _NO_ANSWER))
        pool.shutdown(wait=False)
