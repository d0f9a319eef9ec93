"""The steps of the playbook. Each records its intent, has a module called, and records the outcome."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Literal

from clues_engine.control.gate import Gate
from clues_engine.control.hooks import Hooks, RunHooks
from clues_engine.control.loans import record_loan
from clues_engine.control.work import Journal, Outcome, Work
from clues_engine.model.errors import CluesError
from clues_engine.model.hook import Hook
from clues_engine.model.ledger import Reading
from clues_engine.model.site import Host
from clues_engine.model.state import Phase
from clues_engine.power.lifecycle import MOVES, Event

Command = Literal["on", "off", "cut", "query", "meter"]
# Calls each host's power module, and returns an outcome for every host.
Switch = Callable[[list[Host], Command], Mapping[str, Outcome]]

_OFF_YET_UP = "its power is reported off while the scheduler sees it up; check that the BMC is its own"


class Steps:
    def __init__(self, work: Work, run_hooks: RunHooks = lambda _: ()) -> None:
        self._hosts, self._actions = work.hosts, work.actions
        self._work, self._journal = work, Journal(work)
        self._gate, self.hooks = Gate(work, self._journal), Hooks(work, self._journal, run_hooks)

    def on_controller(self, switch: Switch) -> None:
        """Everything that needs no login. Waking goes first, because users wait for it."""
        actions, journal = self._actions, self._journal
        stopping = [name for name in actions.wake if journal[name].phase is Phase.STOPPING]
        self._wake(switch, [name for name in self._to_wake(relay=None) if name not in stopping])
        # A node is not closed until its BMC has answered: that is the proof that it can be woken.
        self._read(
            switch, [*actions.read_power, *stopping, *(name for name in actions.sleep if self._hosts[name].reads_power)]
        )
        self._wake(switch, [name for name in stopping if journal[name].phase is Phase.ASLEEP])
        self._stop(switch, self._secure(on_node=False), "off")
        to_cut = [name for name in actions.cut if journal[name].phase in (Phase.STOPPING, Phase.FAILED)]
        self._stop(switch, self._gate.secure({}, to_cut, Event.CUT), "cut")
        self._meter(switch)

    def _meter(self, switch: Switch) -> None:
        """A BMC that gives no watts, or no answer, is no failure."""
        if wanted := self._actions.meter:
            outcomes, now = self._call(switch, wanted, "meter"), self._journal.now()
            readings = [
                Reading(at=now, node=name, pool=wanted[name][0], load=wanted[name][1], watts=each.watts)
                for name, each in outcomes.items()
                if each.watts and each.powered is (wanted[name][1] is not None)
            ]
            self._journal.store.add_readings(now, readings)

    def give_up(self, error: CluesError) -> None:
        """Leave the cause for the end of the pass, which must still open nodes and let go of the lease."""
        self._journal.fail(str(error), exit_code=error.exit_code)

    def on_relay(self, relay: str, switch: Switch) -> None:
        self._wake(switch, self._to_wake(relay))

    def relays(self) -> list[str]:
        names = (*self._actions.wake, *self._actions.wake_again)
        return sorted({relay for name in names if (relay := self._hosts[name].wol_relay)})

    def to_stop(self, *, on_node: bool) -> list[str]:
        refused = self._journal.of_this_pass([Event.SLEEP_REFUSED, Event.OWNER_PRESENT])
        again = [
            name for name in self._actions.stop_again if self._journal[name].phase in (Phase.STOPPING, Phase.FAILED)
        ]
        return [
            name
            for name in (*self._actions.sleep, *again)
            if self._hosts[name].stops_itself == on_node and name not in refused
        ]

    def before_stop_on_node(self, name: str, rehearse: Callable[[], Outcome]) -> None:
        """Ask the node, before it is closed, whether it can sleep and be woken."""
        if name in self._actions.sleep and not (outcome := rehearse()).ok:
            with self._journal.writing():
                if outcome.owner:
                    self._journal.move(name, Event.OWNER_PRESENT, outcome.owner, owner_at=self._journal.now())
                else:
                    self._journal.move(name, Event.SLEEP_REFUSED, outcome.message, cause=self._actions.sleep[name])

    def close_for_stop_on_node(self) -> None:
        self._secure(on_node=True)

    def stop_on_node(self, name: str, stop: Callable[[], Outcome]) -> None:
        if name in self._journal.of_this_pass([Event.STOP]):
            self._stop(lambda *_: {name: stop()}, [name], "off")

    def is_in_service(self, name: str) -> bool:
        return self._journal[name].phase in (Phase.AWAKE, Phase.WINDING_DOWN)

    def check_on_node(self, name: str, check: Callable[[], Outcome]) -> None:
        """For a workstation in ``lend``, the check also starts its guard."""
        journal, lends = self._journal, name in self._actions.lend
        if journal[name].phase not in MOVES[Event.CAME_UP][0] and not lends:
            return
        with journal.writing():
            journal.update(name, answered_at=journal.now())
        outcome = check()
        with journal.writing():
            if lends and record_loan(journal, self._work, name, outcome):
                return
            if outcome.ok:
                journal.move(name, Event.CAME_UP, outcome.message, exit_code=outcome.exit_code)
            elif outcome.reachable or journal[name].phase is not Phase.BOOTING:
                problem = f"its health check failed: {outcome.message}"
                journal.move(name, Event.BOOT_FAILED, problem, exit_code=outcome.exit_code)
            else:
                journal.update(name, error=f"no login yet: {outcome.message}")

    def _to_wake(self, relay: str | None) -> list[str]:
        return [
            name for name in (*self._actions.wake, *self._actions.wake_again) if self._hosts[name].wol_relay == relay
        ]

    def _call(self, switch: Switch, names: Collection[str], command: Command) -> Mapping[str, Outcome]:
        return switch([self._hosts[name] for name in dict.fromkeys(names)], command)

    def _wake(self, switch: Switch, names: list[str]) -> None:
        journal, causes = self._journal, self._actions.wake_again | self._actions.wake
        if not names:
            return
        first = {name for name in names if journal[name].phase in (Phase.ASLEEP, Phase.FAILED)}
        heard = self.hooks.before(Hook.PRE_POWERON, sorted(first))
        with journal.writing():
            for name, outcome in heard.items():
                journal.note(name, "hook", outcome, Hook.PRE_POWERON)
            for name in sorted(first):
                journal.move(name, Event.WAKE, cause=causes[name])
        outcomes = self._call(switch, names, "on")
        with journal.writing():
            for name, outcome in outcomes.items():
                if name in first or self._hosts[name].is_native:
                    journal.switched(name, Hook.POST_POWERON, outcome.ok)
                if name in first and not outcome.ok:
                    journal.move(name, Event.BOOT_FAILED, outcome.message, exit_code=outcome.exit_code)
                else:
                    journal.note(name, "power_on", outcome, causes.get(name, ""))
                journal.update(name, answered_at=journal.now(), powered=outcome.powered, powered_at=journal.now())

    def _read(self, switch: Switch, names: list[str]) -> None:
        journal, causes = self._journal, self._actions.sleep
        if not names:
            return
        outcomes = self._call(switch, names, "query")
        with journal.writing():
            for name, outcome in outcomes.items():
                if name in causes and not outcome.powered:
                    problem = _OFF_YET_UP if outcome.ok else outcome.message
                    journal.move(name, Event.SLEEP_REFUSED, problem, exit_code=outcome.exit_code, cause=causes[name])
                elif not outcome.ok or (outcome.powered and journal[name].powered is False):
                    journal.note(name, "read_power", outcome)
        self._take_readings({name: outcome for name, outcome in outcomes.items() if name not in causes})

    def _take_readings(self, outcomes: Mapping[str, Outcome]) -> None:
        journal = self._journal
        off = [name for name, outcome in outcomes.items() if outcome.powered is False]
        # What the scheduler shows of a node that is off is the past. Any later change is then proof of a boot.
        stopped = self._gate.look([name for name in off if journal[name].phase in (Phase.STOPPING, Phase.FAILED)])
        with journal.writing():
            for name, node in stopped.items():
                journal.move(name, Event.STOPPED, "its power is off")
                started_at = journal[name].daemon_started_at if node.blind else node.daemon_started_at
                journal.update(name, daemon_started_at=started_at, seen_down=not node.responding)
            for name, outcome in outcomes.items():
                journal.update(name, powered=outcome.powered, powered_at=journal.now())

    def _secure(self, *, on_node: bool) -> list[str]:
        names, causes = self.to_stop(on_node=on_node), self._actions.sleep
        to_close = {name: causes[name] for name in names if name in causes}
        closed = [name for name in names if name not in causes]
        return self._gate.secure(to_close, closed, Event.STOP, partial(self.hooks.before, Hook.PRE_POWEROFF))

    def _stop(self, switch: Switch, names: list[str], command: Command) -> None:
        journal = self._journal
        if not names:
            return
        journal.prove_lease()
        outcomes = self._call(switch, names, command)
        with journal.writing():
            for name, outcome in outcomes.items():
                if command == "off":
                    journal.switched(name, Hook.POST_POWEROFF, outcome.ok)
                if outcome.owner:
                    journal.move(name, Event.CALLED_OFF, outcome.owner, owner_at=journal.now())
                    continue
                # Only a first call that certainly never arrived lets a node go back into service at once.
                if not outcome.ok and not outcome.sent and name in self._actions.sleep:
                    journal.move(name, Event.NOT_STOPPED, outcome.message, exit_code=outcome.exit_code)
                    continue
                # In native mode there is no way back but a boot, so a stop that did not arrive is sent again.
                follows_slurm = self._hosts[name].is_native and not (
                    journal[name].marked or journal[name].boot_failures
                )
                lost = follows_slurm and not outcome.ok and not (outcome.sent and outcome.reachable)
                if outcome.reachable or lost or name in self._actions.sleep:
                    journal.note(name, "power_off" if command == "off" else "power_cut", outcome)
                if not lost:
                    journal.update(name, answered_at=journal.now())
        self._take_readings({name: outcome for name, outcome in outcomes.items() if outcome.powered is not None})
