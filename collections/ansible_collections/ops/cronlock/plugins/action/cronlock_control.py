# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The steps of the playbooks that control jobs. Only the last prints anything, or fails."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleError

from ..plugin_utils._control import summary
from ..plugin_utils._control.order import ACTIONS, VARIABLES, Answers, Order, plan_of
from ..plugin_utils._registered import as_plain_data, registered_results
from ..plugin_utils._runtime import RuntimeAction
from ..plugin_utils._terminal import show

OPTIONS = {
    "action": {"type": "str", "required": True, "choices": list(ACTIONS)},
    "step": {"type": "str", "required": True, "choices": ["look", "plan", "act", "wait", "sum_up"]},
}
CONTROL = "ops.cronlock.cron_guarded_control"
INFO = "ops.cronlock.cron_guarded_info"
_FOR_ANSIBLE = ("ansible_facts", "diff", "warnings")


class ActionModule(RuntimeAction):
    def visit(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        options = self.validate_argument_spec(OPTIONS)[1]
        self._variables = task_vars
        self._host = task_vars["inventory_hostname"]
        given = {name: self._templar.template(task_vars[each]) for name, each in VARIABLES.items() if each in task_vars}
        leaves_hosts_out = len(task_vars["ansible_play_hosts_all"]) < len(task_vars["groups"]["all"])
        order = Order(options["action"], as_plain_data(given), leaves_hosts_out)
        steps = {"look": self._look, "plan": self._plan, "act": self._act, "wait": self._wait, "sum_up": self._sum_up}
        return steps[options["step"]](order)

    def _look(self, order: Order) -> dict[str, Any]:
        if order.mistake:
            return {"changed": False}
        if order.action == "show":
            return self._ask(INFO, order.options_to_show())
        return {**self._ask(CONTROL, order.options_to_look()), "changed": False, "diff": []}

    def _plan(self, order: Order) -> dict[str, Any]:
        plan = plan_of(order, self._answers("look"))
        return {"changed": False, "hosts": plan.hosts, "refusal": plan.refusal}

    def _act(self, order: Order) -> dict[str, Any]:
        if self._host not in self._variables["__cronlock_plan"]["hosts"]:
            return {"changed": False}
        for_fleet = order.options_for_fleet(self._own_answer("look")["jobs"])
        # A host is paused even if Redis hangs, and a resume can then tell what is left of the pauses.
        fleet = self._ask(CONTROL, for_fleet) if for_fleet and order.action == "resume" else None
        result = self._ask(CONTROL, order.options_to_act())
        if for_fleet:
            fleet = fleet or self._ask(CONTROL, for_fleet)
            result["answer"]["of_fleet"] = fleet["answer"]
            result["changed"] = result["answer"]["changed"] = result["changed"] or fleet["changed"]
            result["diff"] = [*fleet.get("diff", ()), *result.get("diff", ())]
        return result

    def _wait(self, order: Order) -> dict[str, Any]:
        paused = self._own_answer("act")
        if not order.waits or not paused.get("jobs") or paused.get("failed"):
            return {"changed": False}
        return {**self._ask(CONTROL, order.options_to_wait()), "changed": False}

    def _sum_up(self, order: Order) -> dict[str, Any]:
        """The first host prints. Each fails for itself, so that a later play goes on with the others."""
        is_first = self._host == self._variables["ansible_play_hosts"][0]
        own = [self._own_answer(step) for step in order.steps]
        has_trouble = any(answer.get("failed") or answer.get("of_fleet", {}).get("failed") for answer in own)
        if not (is_first or has_trouble or order.waits or self._variables["__cronlock_plan"]["refusal"]):
            return {"changed": False}
        answers = {step: self._answers(step) for step in order.steps}
        report = summary.sum_up(order, self._variables["__cronlock_plan"]["refusal"], answers, self._task.check_mode)
        if is_first:
            show(report.text)
        if self._host in report.failing:
            return {"changed": False, "failed": True, "msg": "see the summary"}
        return {"changed": False}

    def _ask(self, module: str, options: dict[str, Any]) -> dict[str, Any]:
        self.other_module = module
        try:
            result = super().visit(options, self._variables)
        except AnsibleError as error:
            result = {"failed": True, "msg": str(error)}
        for_ansible = {name: result.pop(name) for name in _FOR_ANSIBLE if name in result}
        answer = as_plain_data(
            {name: value for name, value in result.items() if name not in ("exception", "invocation")}
        )
        return {**for_ansible, "changed": bool(answer.get("changed")), "answer": answer}

    def _own_answer(self, step: str) -> dict[str, Any]:
        return dict(self._variables[f"__cronlock_{step}"].get("answer") or {})

    def _answers(self, step: str) -> Answers:
        results = registered_results(self._variables, f"__cronlock_{step}")
        answers = {host: result.get("answer") or {} for host, result in results.items()}
        dropped = set(answers).difference(self._variables["ansible_play_hosts"])
        return {**answers, **{host: {"failed": True, "msg": "it failed in an earlier play"} for host in dropped}}
