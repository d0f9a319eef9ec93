"""Closing nodes in the scheduler and opening them again. Every change is preceded by a fresh look."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial

from clues_engine.control import runs
from clues_engine.control.observe import managers_with
from clues_engine.control.work import Journal, Outcome, Work
from clues_engine.model.cluster import ASLEEP_AGAIN_MARK, ASLEEP_MARK, MARK, Node, Saving
from clues_engine.model.errors import SchedulerError
from clues_engine.model.hook import Hook
from clues_engine.model.lending import CLOSING_MARK
from clues_engine.model.scheduler import SLURM
from clues_engine.model.site import Host
from clues_engine.model.state import Mode, Phase
from clues_engine.power.lifecycle import Event
from clues_engine.power.native import as_managed

_NOT_OFF = f"{MARK} powered down, but not known to be off"
_NOT_BACK = "it is not back after clues_boot_timeout"
_NOT_CALLED = "Slurm gave it a job and never called ResumeProgram; see slurmctld's log, and run `clues doctor`"


class Gate:
    def __init__(self, work: Work, journal: Journal) -> None:
        self._work, self._journal = work, journal
        self._managers = managers_with(work.managers, journal.store, work.token)

    def look(self, names: Collection[str]) -> dict[str, Node]:
        if not names:
            return {}
        hosts = {host.node_name: host for host in self._hosts(names)}
        # Sleeping rests on this answer, so it passes every check of a full read.
        snapshot = self._managers.read(hosts.values())
        if snapshot.blind and not snapshot.parts:
            raise SchedulerError(snapshot.blind)
        if snapshot.blind and snapshot.blind != self._work.blind:
            self._journal.fail(snapshot.blind)
        found = ((hosts[node.name], node) for node in snapshot.nodes if node.name in hosts)
        return {host.name: as_managed(host, node, self._journal[host.name]) for host, node in found}

    def _hosts(self, names: Iterable[str]) -> list[Host]:
        return [self._work.hosts[name] for name in names]

    def close_for_owner(self, names: Collection[str]) -> None:
        """Close workstations that were just looked at, whatever they hold."""
        self._managers.close(self._hosts(names), CLOSING_MARK)

    def _still_allowed(self, names: Collection[str]) -> list[str]:
        """A pause or a disable takes effect on a pass that has already begun."""
        state = self._journal.store.state()
        running = state.control.mode is Mode.RUNNING
        return [name for name in names if name in self._work.ordered or (running and name not in state.disabled)]

    def secure(
        self,
        to_close: Mapping[str, str],
        closed: Collection[str],
        event: Event,
        ask: Callable[[list[str]], Mapping[str, Outcome]] = lambda _: {},
    ) -> list[str]:
        """Close, look again, and record the intent to stop the nodes that are ours and empty. Returns those.

        ``ask`` runs the hooks of those that have any, which may refuse. That takes time, so one more look follows.
        """
        journal = self._journal
        if not to_close and not closed:
            return []
        allowed = {*self._close(to_close), *self._still_allowed(closed)}
        nodes = self.look(sorted(allowed.union(name for name in closed if self._work.hosts[name].is_native)))
        if answers := ask(
            [name for name, node in nodes.items() if name in allowed and node.ours and not _objection(node)]
        ):
            refused = self._take_answers(answers)
            allowed = set(self._still_allowed(allowed - refused))
            nodes = self.look(sorted(nodes.keys() - refused))
        held = (
            name for name, node in nodes.items() if (name in allowed if node.ours else node.saving is Saving.STOPPING)
        )
        in_use = runs.objections(self._work.settings, nodes, time.time())
        safe = [name for name in held if not _objection(nodes[name]) and name not in in_use]
        self._renew_marks({name: nodes[name] for name in safe})
        with journal.writing():
            for name, node in nodes.items():
                if name in safe:
                    since = journal[name].since
                    journal.move(name, event, daemon_started_at=node.daemon_started_at, seen_down=not node.responding)
                    if event is Event.STOP and not node.ours:
                        # Slurm's SuspendTimeout runs on, however often we try.
                        journal.update(name, since=since)
                elif node.ours and journal[name].phase is Phase.CLOSING:
                    journal.move(name, Event.CALLED_OFF, _objection(node) or in_use.get(name) or node.state)
        return safe

    def _renew_marks(self, nodes: Mapping[str, Node]) -> None:
        """With the store lost, a daemon younger than our mark proves a node to be up. That must not outlive a stop."""
        booted = [
            name
            for name, node in nodes.items()
            if node.ours and not node.saving and node.reason_at and (node.daemon_started_at or 0) > node.reason_at
        ]
        if booted:
            self._journal.prove_lease()
            self._managers.close(self._hosts(booted), ASLEEP_AGAIN_MARK)

    def _take_answers(self, answers: Mapping[str, Outcome]) -> set[str]:
        journal = self._journal
        with journal.writing():
            for name, answer in answers.items():
                if answer.ok or journal[name].phase is not Phase.CLOSING:
                    journal.note(name, "hook", answer, Hook.PRE_POWEROFF)
                else:
                    journal.move(name, Event.VETOED, answer.message, exit_code=answer.exit_code)
        return {name for name, answer in answers.items() if not answer.ok}

    def _close(self, causes: Mapping[str, str]) -> list[str]:
        journal, closing = self._journal, []
        nodes = self.look(self._still_allowed(causes))
        with journal.writing():
            for name, node in nodes.items():
                # Closing overwrites the reason, so a node that someone drained a moment ago must be seen here.
                is_taken = node.closed and not (node.ours and journal[name].phase is Phase.RELEASED)
                if is_taken or _objection(node) or node.saving or not node.responding:
                    journal.note(name, "keep", Outcome(ok=True, message=f"it has become {node.state}"), causes[name])
                else:
                    journal.move(name, Event.CLOSE, cause=causes[name])
                    closing.append(name)
        to_drain = [name for name in closing if not self._work.hosts[name].is_native]
        if refused := self._managers.close(self._hosts(to_drain), ASLEEP_MARK):
            with journal.writing():
                for name, problem in refused.items():
                    journal.move(name, Event.NOT_CLOSED, problem)
        # These are stopped only once Slurm has taken them out of service, and calls for it.
        native = {name: causes[name] for name in closing if self._work.hosts[name].is_native}
        self._ask("power_down", native, lambda names: self._managers.slurm.power_down(names))
        return [name for name in to_drain if name not in refused]

    def _ask(self, action: str, causes: Mapping[str, str], call: Callable[[list[str]], None]) -> None:
        if causes:
            self._journal.prove_lease()
            call([host.name_in(SLURM) for host in self._hosts(causes)])
            with self._journal.writing():
                for name, cause in causes.items():
                    self._journal.note(name, action, Outcome(ok=True), cause)

    def tell_power_saving(self) -> None:
        actions = self._work.actions
        if not (nodes := self.look([*actions.power_up, *actions.offer, *actions.fence, *actions.give_up])):
            return
        scheduler = self._managers.slurm

        def those(causes: Mapping[str, str], *savings: Saving, closed: bool = False) -> dict[str, str]:
            """The nodes that are still empty, and in one of these states. ``closed`` admits closed ones too."""
            empty = (
                (name, node) for name, node in nodes.items() if name in causes and not (node.busy or node.condition)
            )
            return {
                name: causes[name] for name, node in empty if node.saving in savings and (closed or not node.closed)
            }

        not_off = {name: cause for name, cause in actions.fence.items() if self._journal[name].powered is not False}
        to_mark = those(not_off, Saving.STOPPING, Saving.OFF)
        if to_mark:
            with self._journal.writing():
                for name in to_mark:
                    self._journal.update(name, marked=True)
        self._ask("mark", to_mark, partial(scheduler.close, reason=_NOT_OFF))
        mended = {name: cause for name, cause in actions.offer.items() if name in nodes and nodes[name].ours}
        self._ask(
            "offer",
            those(actions.offer, Saving.STOPPING) | those(mended, Saving.OFF, closed=True),
            scheduler.end_power_down,
        )
        self._ask("power_up", those(actions.power_up, Saving.OFF, closed=True), scheduler.power_up)
        self._give_up({name: nodes[name] for name in actions.give_up if name in nodes})

    def _give_up(self, nodes: Mapping[str, Node]) -> None:
        late = {
            name: node
            for name, node in nodes.items()
            if node.saving in (Saving.OFF, Saving.BOOTING)
            and not node.closed
            and (node.only_configuring or not node.busy)
        }
        if late:
            self._journal.prove_lease()
            self._managers.slurm.give_up([host.name_in(SLURM) for host in self._hosts(late)])
            with self._journal.writing():
                for name, node in late.items():
                    self._journal.move(name, Event.BOOT_FAILED, _NOT_CALLED if node.saving is Saving.OFF else _NOT_BACK)

    def open(self) -> None:
        """Open the nodes that came up, and those whose sleep was called off."""
        actions, journal = self._work.actions, self._journal
        ready = {
            name for name in (*actions.open, *actions.sleep) if journal[name].phase in (Phase.READY, Phase.OPENING)
        }
        for names in actions.together:
            if not ready.issuperset(name for name in names if name in actions.open):
                ready.difference_update(names)
        # Slurm rarely pings a node that it has given up on, so a login in this pass counts too.
        checked = journal.of_this_pass([Event.CAME_UP]).keys() & actions.check.keys() if ready else ()
        nodes = {
            name: node
            for name, node in self.look(sorted(ready)).items()
            if node.ours
            and not node.condition
            and (name in checked or (node.is_heard() and not self._work.hosts[name].lending))
        }
        if nodes:
            with journal.writing():
                for name in nodes:
                    journal.move(name, Event.OPEN)
            self._managers.open(self._hosts(nodes))


def _objection(node: Node) -> str | None:
    """Why a node is not to be stopped, even if it is closed."""
    if node.busy:
        return "a job reached it first"
    return node.state if node.condition or node.half_open else node.blind
