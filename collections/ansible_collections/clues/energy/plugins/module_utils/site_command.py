"""Power through a site's own commands."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Mapping
from typing import Any

from .program import Finished, run_program
from .switch import Action, NotOfferedError, NotSentError, Power, PowerError, Switch, mask

OPTIONS = {Action.ON: "on_command", Action.SHUTDOWN: "off_command", Action.CUT: "force_off_command"}
STATUS = "status_command"
OUTPUT_LIMIT = 4000


class SiteCommand(Switch):
    label = "the command"

    def __init__(self, node: Mapping[str, Any]) -> None:
        super().__init__()
        environment = node["environment"] or {}
        if not isinstance(environment, Mapping) or not all(name and "=" not in name for name in environment):
            raise PowerError("environment must be a dictionary of variable names and values")
        self._environment = {name: _word(value, f"{name} in environment") for name, value in environment.items()}
        self.secrets = list(self._environment.values())
        self._environment["CLUES_NODE"] = node["name"]
        self._commands = {option: _argv(node[option], option) for option in (*OPTIONS.values(), STATUS)}
        self.readable = bool(self._commands[STATUS])
        self._commanded = False  # in this attempt

    def read(self) -> Power:
        return Power.ON if self._run(STATUS, good=(0, 1)) == 0 else Power.OFF

    def check(self, action: Action) -> None:
        argv = self._commands[OPTIONS[action]]
        if not argv:
            raise NotOfferedError(f"no {OPTIONS[action]} is set")
        if not shutil.which(argv[0], path=self._environment.get("PATH")):
            raise PowerError(f"cannot run {OPTIONS[action]}: {self.quote(argv[0])} is not an executable program")

    def send(self, action: Action) -> str:
        self._run(OPTIONS[action], good=(0,))
        return f"{OPTIONS[action]} succeeded"

    def _run(self, option: str, good: tuple[int, ...]) -> int:
        argv = self._commands[option]
        try:
            finished = run_program(argv, self._environment, self.deadline)
        except OSError as error:
            # Only a failure to execute names a file; any other may have come after the start.
            kind = NotSentError if error.filename else PowerError
            raise kind(f"cannot run {option}: {self.quote(argv[0])}: {error.strerror}") from None
        output = mask(finished.output, self.secrets)[-OUTPUT_LIMIT:]
        if option != STATUS or not self._commanded:
            self.details.update(rc=finished.rc, output=output)
        self._commanded |= option != STATUS
        if finished.rc is None or finished.rc not in good:
            last_line = "".join(f": {self.quote(line)}" for line in output.strip().splitlines()[-1:])
            raise PowerError(f"{option} {_ending(finished)}{last_line}", transient=True)
        return finished.rc

    def close(self) -> None:
        self._commanded = False


def _ending(finished: Finished) -> str:
    if finished.rc is None:
        return "timed out and was killed"
    return f"exited with {finished.rc}" if finished.rc >= 0 else f"died of signal {-finished.rc}"


def _argv(command: object, option: str) -> list[str]:
    if command is None:
        return []
    if isinstance(command, list):
        return [_word(word, f"word {position} of {option}") for position, word in enumerate(command, 1)]
    if not isinstance(command, str):
        raise PowerError(f"{option} must be a list of words or a string; quote it")
    try:
        return shlex.split(_word(command, option))
    except ValueError as error:
        raise PowerError(f"cannot split {option}: {str(error).lower()}") from None


def _word(value: object, where: str) -> str:
    # YAML reads a bare on as true and 1.10 as 1.1, and what was written cannot be told from that.
    if isinstance(value, bool) or not isinstance(value, (str, int)) or "\0" in str(value):
        raise PowerError(f"{where} is not text; quote it")
    return str(value)
