"""The guards' source code, as Ansible sent it along with the module."""

from __future__ import annotations

import hashlib
import pkgutil
from functools import lru_cache

from .. import _guard


def _make_ansible_send_every_file() -> None:
    """Never called. Ansible ships only what an import statement names, and `sources` reads these names."""
    from .._guard import (  # noqa: F401  # pylint: disable=unused-import
        base,
        config_file,
        cronlock,
        cronlock_flags,
        flags,
        fleet_run,
        history,
        inspection,
        job,
        kernel,
        keys,
        lease,
        metrics,
        port_holder,
        port_lock,
        processes,
        record_files,
        recorder,
        redis_link,
        redis_nodes,
        redis_py,
        schedule,
        scripts,
        settings,
        solo,
        solo_flags,
        stopping,
        supervisor,
        terminal,
        ticks,
        wake_timer,
        watchdog,
    )


@lru_cache(maxsize=None)
def sources() -> dict[str, str]:
    names = [f"{name}.py" for name in _make_ansible_send_every_file.__code__.co_varnames]
    return {"__init__.py": "", **{name: (pkgutil.get_data(_guard.__name__, name) or b"").decode() for name in names}}


def fingerprint() -> str:
    return hashlib.sha256(repr(sorted(sources().items())).encode()).hexdigest()[:16]
