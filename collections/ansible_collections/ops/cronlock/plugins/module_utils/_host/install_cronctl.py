"""Installs, upgrades and removes cronctl. It has a code folder of its own, which the guards' installer leaves alone."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Mapping

from .._refusal import Failure, Refusal
from . import builder, files, launchers, trial, users
from .code_folder import CodeFolder
from .launchers import CRONCTL, Launcher, Layout


class CronctlInstaller:
    def __init__(self, layout: Layout, python: str, sources: Mapping[str, str]) -> None:
        self._layout = layout
        self._program = layout.program(CRONCTL)
        self._code = CodeFolder(_start_of_code_folders(layout), sources)
        self._launcher = Launcher(CRONCTL, python, self._code.path)

    def is_current(self) -> bool:
        if launchers.edition_of(self._program) == launchers.own_edition() and not self._can_write():
            return True  # Root's serves other users too.
        return launchers.is_current(self._launcher, self._layout) and self._code.is_whole()

    def why_left_alone(self) -> Failure | None:
        """Jobs run without cronctl, so none of these is an error."""
        if os.path.lexists(self._program) and not launchers.is_ours(self._program):
            return Failure(f"cronctl was not installed: {self._program} is some other program, which stays")
        if launchers.edition_of(self._program) > launchers.own_edition():
            return Failure(launchers.warning_of_newer(self._program))
        if not self._can_write():
            return Failure(f"cronctl was not installed: {users.current_user()} cannot write {self._program}")
        return None

    def install(self) -> None:
        failure = f"cannot install {self._program}"
        old_launcher = launchers.text_of(self._program)
        try:
            self._code.write()
            builder.build(self._code, self._launcher.python)
            files.make_folder(self._layout.bin_dir)
            # It is not asked for a list, which would depend on the host's crontabs and on Redis.
            trial.start(self._launcher, self._layout)
            files.replace_file(self._program, launchers.launcher_text(self._launcher, self._layout), 0o755)
        except trial.TrialFailed as error:
            raise Refusal(f"{failure}, as its modules could not {error}. One that was there stays as it was") from error
        except OSError as error:
            raise Refusal(f"{failure}: {error}: correct that") from error
        for folder in _code_folders(self._layout):
            may_be_starting = os.path.basename(folder) in old_launcher
            if folder != self._code.path and not may_be_starting:
                shutil.rmtree(folder, ignore_errors=True)

    def _can_write(self) -> bool:
        return users.is_root() or self._layout.is_writable()


def remove_cronctl(layout: Layout) -> None:
    files.remove(layout.program(CRONCTL))
    for folder in _code_folders(layout):
        shutil.rmtree(folder, ignore_errors=True)


def _start_of_code_folders(layout: Layout) -> str:
    return f"{layout.lib}/{CRONCTL}-"


def _code_folders(layout: Layout) -> list[str]:
    return glob.glob(f"{glob.escape(_start_of_code_folders(layout))}*")
