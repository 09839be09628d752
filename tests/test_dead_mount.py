"""A job's script lies on a mount whose server does not answer."""

import os
import threading

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._host import users
from ansible_collections.ops.cronlock.plugins.module_utils._host.inspect import disk as mounts
from ansible_collections.ops.cronlock.plugins.module_utils._host.inspect.disk import Scripts

from lab.waiting import wait_for


def test_scripts_are_unread_until_the_disk_answers_again(tmp_path, monkeypatch):
    is_back = threading.Event()
    monkeypatch.setattr(os, "statvfs", lambda path: is_back.wait())
    monkeypatch.setattr(mounts, "PATIENCE", 0.01)
    script = tmp_path / "job.sh"
    script.write_text("#!/bin/sh\n")
    with pytest.raises(TimeoutError, match="a disk does not answer"):
        Scripts().read(users.current_user(), str(script))

    monkeypatch.undo()
    assert not mounts.disk_answers("/")
    is_back.set()
    wait_for(lambda: mounts.disk_answers("/"), "the look to end")
