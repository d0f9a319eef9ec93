"""Closing nodes in the scheduler and opening them again. Every change is preceded by a fresh look."""

from collections.abc import Collection, Mapping

from clues_engine.control.work import Journal, Outcome, Work
from clues_engine.lrms.connect import connect
from clues_engine.model.cluster import MARK, Node
from clues_engine.model.state import Mode, Phase
from clues_engine.power.lifecycle import Event

_REASON = f"{MARK} asleep"


class Gate:
    def __init__(self, work: Work, journal: Journal) -> None:
        self._work, self._journal = work, journal
        self._scheduler = connect(work.access)

    def look(self, names: Collection[str]) -> dict[str, Node]:
        if not names:
            return {}
        hosts = {self._work.hosts[name].node_name: name for name in names}
        return {
            hosts[node_name]: node
            for node_name, node in self._scheduler.read_nodes(hosts).items()
            if node_name in hosts
        }

    def _still_allowed(self, names: Collection[str]) -> list[str]:
        """A pause or a disable takes effect on a pass that has already begun."""
        state = self._journal.store.state()
        running = state.control.mode is Mode.RUNNING
        return [name for name in names if name in self._work.ordered or (running and name not in state.disabled)]

    def secure(self, to_close: Mapping[str, str], closed: Collection[str], event: Event) -> list[str]:
        """Close, look again, and record the intent to stop the nodes that are ours and empty. Returns those."""
        journal = self._journal
        if not to_close and not closed:
            return []
        nodes = self.look(self._close(to_close) + self._still_allowed(closed))
        safe = [name for name, node in nodes.items() if node.ours and not node.busy and not node.condition]
        with journal.writing():
            for name, node in nodes.items():
                if name in safe:
                    journal.move(name, event, daemon_started_at=node.daemon_started_at, seen_down=not node.responding)
                elif node.ours and journal[name].phase is Phase.CLOSING:
                    journal.move(name, Event.CALLED_OFF, "a job reached it first" if node.busy else node.state)
        return safe

    def _close(self, causes: Mapping[str, str]) -> list[str]:
        journal, closing = self._journal, []
        nodes = self.look(self._still_allowed(causes))
        with journal.writing():
            for name, node in nodes.items():
                # Closing overwrites the reason, so a node that someone drained a moment ago must be seen here.
                if node.closed or node.busy or node.condition or not node.responding:
                    journal.note(name, "keep", Outcome(ok=True, message=f"it has become {node.state}"), causes[name])
                else:
                    journal.move(name, Event.CLOSE, cause=causes[name])
                    closing.append(name)
        if closing:
            self._scheduler.close([nodes[name].name for name in closing], _REASON)
        return closing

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
            if node.ours and not node.condition and (node.is_heard() or name in checked)
        }
        if nodes:
            with journal.writing():
                for name in nodes:
                    journal.move(name, Event.OPEN)
            self._scheduler.open([node.name for node in nodes.values()])
