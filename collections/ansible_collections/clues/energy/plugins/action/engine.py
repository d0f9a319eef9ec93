"""Runs one step of a pass. The engine decides and keeps the records; the collection's modules do the work."""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

try:
    # At the top, so that Ansible imports them once and not in every fork.
    import msgspec

    from clues_engine import __version__
    from clues_engine.control.errands.carry import carry_out
    from clues_engine.control.steps import Steps
    from clues_engine.control.work import Work
    from clues_engine.model.errand import Installation
    from clues_engine.model.errors import CluesError, InputError
    from clues_engine.model.plan import Actions
    from clues_engine.model.site import Power
    from clues_engine.site.rendering import shared_templates

    from ..plugin_utils import door, enquiries, fitting, ordering
    from ..plugin_utils.calls import Calls
    from ..plugin_utils.hooks import HookRunner
    from ..plugin_utils.login import login
    from ..plugin_utils.narrow import NarrowLogin
except ImportError as error:
    IMPORT_ERROR: str | None = str(error)
else:
    IMPORT_ERROR = None

# A playbook hands their summary to set_stats, and only then fails.
_PASS_STEPS = ("begin", "begin_release", "finish", "order", "abandon")
_SUMMING_STEPS = (*_PASS_STEPS, "follow_up", "status", "report", "resume")


def _failure(step: str, cause: str, *, bad_input: bool = False) -> dict[str, Any]:
    if step not in _SUMMING_STEPS:
        return {"failed": True, "msg": cause, "bad_input": bad_input}
    lists = ("lines", "woken", "slept", "opened", "closed") if step in _PASS_STEPS else ("lines",)
    return {"changed": False, "summary": {key: [] for key in lists} | {"errors": [cause]}}


def _collection_version() -> str:
    root = Path(__file__).parents[2]
    if (root / "galaxy.yml").exists():
        return str(yaml.safe_load((root / "galaxy.yml").read_text())["version"])
    return str(json.loads((root / "MANIFEST.json").read_text())["collection_info"]["version"])


def _logins(to_stop: Iterable[str], actions: "Actions") -> list[dict[str, str]]:
    errands = {
        "stop": to_stop,
        "check": [name for name in actions.check if name not in actions.lend],
        "lend": actions.lend,
    }
    return [{"host": name, "errand": errand} for errand, names in errands.items() for name in names]


class ActionModule(ActionBase):  # type: ignore[misc]
    _VALID_ARGS = frozenset({"step", "work", "relay", "verb", "account"})

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        step = self._task.args["step"]
        if IMPORT_ERROR:
            remedy = "install clues-engine into the Python environment of ansible-playbook"
            return _failure(step, f"the CLUES engine cannot be imported ({IMPORT_ERROR}); {remedy}")
        if (version := _collection_version()) != __version__:
            remedy = f"remove the copy in {Path(__file__).parents[2]}, or upgrade the older one"
            return _failure(step, f"clues.energy is {version} but the engine is {__version__}; {remedy}")
        try:
            return {"changed": False, **self._step(self._task.args, task_vars or {})}
        except CluesError as error:
            return _failure(step, str(error), bad_input=isinstance(error, InputError))
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def _step(self, args: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        step, check = args["step"], bool(self._task.check_mode)
        if step in fitting.STEPS:
            return self._fit(step, task_vars)
        if step == "give_up":
            if args["work"] and (cause := door.cause_of_rescue(task_vars)):
                door.give_up(Path(args["work"]), cause)
            return {}
        door.unlock_store(task_vars)
        options = {name: self._option(name, task_vars) for name in door.OPTIONS if name in task_vars}
        task_vars = {**task_vars, **options}
        match step:
            case "begin" | "begin_release":
                return door.begin(task_vars, check=check, release=step == "begin_release")
            case "follow_up":
                return door.follow_up(Path(args["work"]), partial(login, task_vars["hostvars"]))
            case "finish":
                return door.finish(Path(args["work"]))
            case "order":
                return ordering.advance(args["verb"], task_vars, partial(self._act_alone, task_vars), check=check)
            case "abandon":
                return ordering.abandon(task_vars)
            case "may_leave":
                return enquiries.may_leave(task_vars)
            case "status":
                return enquiries.status(task_vars)
            case "report":
                return enquiries.report(task_vars, check=check)
            case "resume":
                return enquiries.resume(task_vars, check=check)
        return self._on_work(args, Work.read(Path(args["work"])), task_vars)

    def _option(self, name: str, task_vars: dict[str, Any]) -> object:
        try:
            return self._templar.template(task_vars[name])
        except AnsibleError as error:
            raise InputError(f"{name} cannot be rendered: {error}") from None

    def _calls(self, work: "Work", task_vars: dict[str, Any], narrow: "NarrowLogin | None" = None) -> "Calls":
        return Calls(work, task_vars["hostvars"], partial(self._module, task_vars=task_vars), narrow)

    def _fit(self, step: str, task_vars: dict[str, Any]) -> dict[str, Any]:
        host, hostvars = str(task_vars["inventory_hostname"]), task_vars["hostvars"]
        work = fitting.work_on(host, hostvars)
        if step == "fit_needs":
            return fitting.needs(host, work, hostvars)
        if step == "fit_sleep":
            self._task.check_mode = True  # Whatever the task says: a role never stops a node.
        return fitting.fit(step, host, self._calls(work, task_vars), str(self._task.args.get("account", "")))

    def _act_alone(self, task_vars: dict[str, Any], work: "Work") -> None:
        """A pass that logs in nowhere."""
        for step in ("controller", "hooks"):
            self._on_work({"step": step}, work, task_vars)

    def _on_work(self, args: dict[str, Any], work: "Work", task_vars: dict[str, Any]) -> dict[str, Any]:
        step, host = args["step"], str(task_vars["inventory_hostname"])
        if step == "errand":
            return {"answer": json.dumps(carry_out(work, partial(login, task_vars["hostvars"])))}
        calls = self._calls(work, task_vars, NarrowLogin(self))
        if step in ("setup", "setup_frequency"):
            self._task.check_mode = isinstance(work.errand, Installation) and work.errand.check
            outcome = calls.set_up(host) if step == "setup" else calls.set_up_frequency(host)
            return {"set_up": {host: msgspec.to_builtins(outcome)}}
        if step.startswith("try_"):
            return self._try(step, host, work, calls)
        steps = Steps(work, HookRunner(work.settings, task_vars, self._loader._vault.secrets))
        try:
            return self._act(step, str(args.get("relay", host)), work, steps, calls)
        except CluesError as error:
            steps.give_up(error)
            return {}

    def _act(self, step: str, host: str, work: "Work", steps: "Steps", calls: "Calls") -> dict[str, Any]:
        match step:
            case "controller":
                with shared_templates():
                    calls.unlock(
                        [name for name in work.actions.needing_ansible() if work.hosts[name].power is not Power.NONE]
                    )
                steps.on_controller(calls.switch)
                logins = _logins(steps.to_stop(on_node=True), work.actions)
                if any(each.hooks for each in work.hosts.values()):
                    logins.append({"host": host, "errand": "hook"})
                return {"relays": steps.relays(), "logins": logins}
            case "hooks":
                steps.hooks.after()
            case "relay":
                steps.on_relay(host, calls.switch)
            case "rehearse":
                steps.before_stop_on_node(host, lambda: calls.sleep_node(host))
            case "close":
                steps.close_for_stop_on_node()
            case "stop":
                steps.stop_on_node(host, lambda: calls.sleep_node(host))
            case "check":
                steps.check_on_node(host, lambda: calls.check_node(host, in_service=steps.is_in_service(host)))
            case _:
                raise InputError(f"there is no step {step!r}")
        return {}

    def _try(self, step: str, host: str, work: "Work", calls: "Calls") -> dict[str, Any]:
        """The steps of `clues doctor`, which change and record nothing."""
        if step == "try_power":
            outcomes = calls.switch([work.hosts[name] for name in work.actions.read_power], "query")
        else:
            outcomes = {host: calls.try_sleep(host) if step == "try_sleep" else calls.log_in()}
        tried = {name: [each.ok, each.powered, each.message, each.reachable] for name, each in outcomes.items()}
        return {"step": step, "tried": tried, "logins": _logins(work.actions.sleep, work.actions)}

    def _module(self, name: str, arguments: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        result: dict[str, Any] = self._execute_module(module_name=name, module_args=arguments, task_vars=task_vars)
        return result
