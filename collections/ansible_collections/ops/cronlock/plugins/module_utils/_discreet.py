"""A module that logs and echoes no secret. This module is private to the collection."""

from __future__ import annotations

from typing import Any, NoReturn

from ansible.module_utils.basic import AnsibleModule

from ._plan.listing import without_secrets


class DiscreetModule(AnsibleModule):
    """Ansible logs a module's options and echoes them in its result, and no_log does not reach into a raw list."""

    def log(self, msg: str, log_args: object = None) -> None:
        if log_args:  # Only the line about the options has them.
            options = " ".join(f"{name}={value}" for name, value in self._shown_options().items())
            msg = f"Invoked with {options}"
        super().log(msg)

    def exit_json(self, **result: Any) -> NoReturn:
        super().exit_json(invocation={"module_args": self._shown_options()}, **result)

    def fail_json(self, msg: str, **result: Any) -> NoReturn:
        super().fail_json(msg, invocation={"module_args": self._shown_options()}, **result)

    def _shown_options(self) -> dict[str, Any]:
        return without_secrets(self.params, known=self.argument_spec)
