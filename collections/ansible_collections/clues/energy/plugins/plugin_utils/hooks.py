"""Running hooks on the controller: commands as they are, and task files through an ansible-playbook of their own."""

import json
import os
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from ansible import context

from clues_engine.control.runner import ANSIBLE_PLAYBOOK
from clues_engine.control.work import Outcome
from clues_engine.lrms.process import quote
from clues_engine.model.hook import Call, Hook
from clues_engine.model.site import SiteSettings
from clues_engine.site.cache import ansible_environment
from clues_engine.site.event_settings import is_task_file
from clues_engine.site.source import memory_file
from clues_engine.site.variables import BadVariable, Variables

from ..module_utils.program import run_program

_PLAYBOOK = Path(__file__).parents[2] / "playbooks" / "_hook.yml"
# ansible-runner's callback must not take the hook's events for the pass's.
_ENVIRONMENT = {"ANSIBLE_STDOUT_CALLBACK": "clues.energy.hook_results", "ANSIBLE_FORCE_COLOR": "false"}
_RESULT = '{"clues_hook": '


class HookRunner:
    def __init__(self, settings: SiteSettings, task_vars: Mapping[str, Any], secrets: Collection[Any]) -> None:
        """``secrets`` are Ansible's vault identities, each with its password."""
        self._settings, self._task_vars, self._secrets = settings, task_vars, secrets

    def __call__(self, calls: Sequence[Call]) -> list[Outcome]:
        outcomes: dict[Call, Outcome] = {}
        commands: dict[Call, list[str]] = {}
        files: dict[str, list[Call]] = defaultdict(list)
        for call in calls:
            try:
                words = Variables.of(call.host, self._task_vars["hostvars"])[call.hook.variable] or ["true"]
            except BadVariable as fault:
                outcomes[call] = Outcome(ok=False, message=fault.problem)
                continue
            if is_task_file(words):
                files[words[0]].append(call)
            else:
                commands[call] = [os.path.expandvars(os.path.expanduser(word)) for word in words]  # noqa: PTH111
        outcomes |= self._commands(commands)
        for file, callers in files.items():
            outcomes |= self._tasks(file, callers)
        return [outcomes[call] for call in calls]

    def _commands(self, commands: Mapping[Call, list[str]]) -> dict[Call, Outcome]:
        if not commands:
            return {}
        try:
            with chdir(self._settings.hook_directory or "."), ThreadPoolExecutor(len(commands)) as pool:
                return dict(zip(commands, pool.map(self._command, commands, commands.values()), strict=True))
        except OSError as error:
            return {call: _failed(call, f"cannot enter clues_hook_directory: {error.strerror}") for call in commands}

    def _command(self, call: Call, words: list[str]) -> Outcome:
        try:
            done = run_program([*words, *call.arguments], {"CLUES_HOOK": call.hook.value}, self._deadline())
        except OSError as error:
            return _failed(call, f"cannot run {words[0]}: {error.strerror}")
        except ValueError as error:
            return _failed(call, str(error))
        said = quote(done.output.encode())
        if done.rc == 0:
            return Outcome(ok=True, message=said, exit_code=0)
        how = self._too_late() if done.rc is None else f"exit {done.rc}"
        return _failed(call, f"{how}: {said}" if said else how, done.rc)

    def _tasks(self, file: str, calls: list[Call]) -> dict[Call, Outcome]:
        targets = {"localhost" if call.hook is Hook.REQUEST else call.host: call for call in calls}
        given = {name: {"event": call.hook.value, "arguments": list(call.arguments)} for name, call in targets.items()}
        # A requirement is a user's text, and must not pass for a template.
        variables = "".join(
            f"{name}: !unsafe {yaml.safe_dump(value, default_flow_style=True, default_style=chr(34), width=1 << 30)}"
            for name, value in {"_clues_calls": given, "_clues_file": file}.items()
        )
        with ExitStack() as files:
            argv = [sys.executable, "-P", "-c", ANSIBLE_PLAYBOOK, str(_PLAYBOOK), f"--forks={len(targets)}"]
            argv += [f"--inventory={each}" for each in self._task_vars["ansible_inventory_sources"]]
            for label, secret in self._secrets:
                argv += [f"--vault-id={label}@{files.enter_context(memory_file(secret.bytes))}"]
            argv += _login_options()
            # Ansible resolves the links in this one's path, so it cannot be in memory. It holds no secret.
            on_disk = Path(files.enter_context(TemporaryDirectory(prefix="clues-")), "calls.yml")
            on_disk.write_text(variables, encoding="utf-8")
            argv += [f"--extra-vars=@{on_disk}"]
            done = run_program(argv, ansible_environment() | _ENVIRONMENT, self._deadline())
        lines = done.output.splitlines()
        problems = dict(json.loads(line)["clues_hook"] for line in lines if line.startswith(_RESULT))
        # Only the error's own line: Ansible follows it with an excerpt of the source, which may show a password.
        error = next((line for line in lines if "ERROR" in line), "its tasks did not run to their end")
        unfinished = self._too_late() if done.rc is None else error
        return {
            call: _failed(call, quote(problem.encode()))
            if (problem := problems.get(name, unfinished))
            else Outcome(ok=True)
            for name, call in targets.items()
        }

    def _deadline(self) -> float:
        return time.monotonic() + self._settings.hook_timeout_s

    def _too_late(self) -> str:
        return f"it did not finish within {self._settings.hook_timeout_s:g} s"


def _login_options() -> list[str]:
    """What the pass's own command line said of logging in."""
    options = {"remote_user": "--user", "private_key_file": "--private-key", "ssh_common_args": "--ssh-common-args"}
    return [f"{flag}={value}" for key, flag in options.items() if (value := context.CLIARGS.get(key))]


def _failed(call: Call, problem: str, exit_code: int | None = None) -> Outcome:
    return Outcome(ok=False, message=f"{call.hook.variable} failed: {problem}", exit_code=exit_code)
