"""Running one line of a recipe on a host."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import msgspec

from clues_engine.model.sharing import Member
from clues_engine.sharing import handover
from clues_engine.sharing.placer import NoHostError
from clues_engine.sharing.results import Finished
from clues_engine.sharing.running import Manner, Runner, command_of
from clues_engine.sharing.view import View

if TYPE_CHECKING:
    from clues_engine.sharing.making.wrapper import Line

# Any more of the lag is waited out before a host and a licence are claimed.
_LOGGED_IN_S = 2


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    requirement: str
    hosts: tuple[str, ...] | None
    timeout_s: float | None
    verbose: bool


def place(line: "Line") -> NoReturn:
    handover.end_as(lambda: _Placing(line).run(), f"{line.target}: ")


class _Placing:
    def __init__(self, line: "Line") -> None:
        folder = Path(line.folder)
        self._line, self._view = line, View(handover.take(folder))
        self._plan = msgspec.json.decode((folder / "plan").read_bytes(), type=Plan)
        self._command = command_of(line.argv, None, line.remote_environment())

    def run(self) -> Finished:
        line, members = self._line, self._view.members(self._plan.hosts)
        earlier = line.earlier_host()
        time.sleep(max(0, line.lag_s(earlier) - _LOGGED_IN_S))
        if same := [each for each in members if each.name == earlier]:
            with suppress(NoHostError):
                return self._run_on(same, waits=True, timeout_s=self._view.settings.silence_timeout_s)
            self._tell(f"{earlier} takes no more work, so the rest of the recipe goes to another host")
        try:
            return self._run_on(members, waits=False, timeout_s=self._plan.timeout_s)
        except NoHostError as error:
            # No waiting will cure a directory that only this machine has.
            if "working directory" in str(error) and not self._marker().exists():
                raise
        return self._run_on(members, waits=True, timeout_s=self._plan.timeout_s)

    def _marker(self) -> Path:
        """It exists once a recipe has begun in this directory."""
        status = Path.cwd().stat()
        return Path(self._line.folder, "hosts", f"{status.st_dev}-{status.st_ino}")

    def _run_on(self, members: list[Member], *, waits: bool, timeout_s: float | None) -> Finished:
        manner = Manner((None, 1, 2), passes_signals=True, waits=waits, timeout_s=timeout_s)
        runner = Runner(self._view, manner, self._tell, self._begin)
        (finished,) = runner.run(self._command, self._view.ask(self._plan.requirement), members)
        self._line.record(finished.host)
        return finished

    def _begin(self, host: str) -> None:
        self._marker().touch()
        if self._plan.verbose:
            self._tell(f"running on {host}")
        time.sleep(self._line.lag_s(host))

    def _tell(self, text: str) -> None:
        handover.tell(f"{self._line.target}: {text}")
