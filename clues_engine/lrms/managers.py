"""All of a site's resource managers as one. A host is closed in every manager that it belongs to, or in none."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from msgspec.structs import replace

from clues_engine.lrms.connect import connect, self_waking
from clues_engine.lrms.connector import Connector, Memory, Scratch, SelfWaking
from clues_engine.lrms.merge import managers_of, matches, merge, site_names
from clues_engine.model.cluster import Node, Snapshot
from clues_engine.model.errors import SchedulerError
from clues_engine.model.scheduler import SLURM, Access, title
from clues_engine.model.site import Host


class Managers:
    def __init__(self, accesses: Mapping[str, Access], memory: Callable[[str], Memory] = lambda _: Scratch()) -> None:
        self._accesses, self.memory = accesses, memory
        self._connectors: dict[str, Connector] = {}
        self._views: dict[str, Snapshot] = {}  # as last read

    def __getitem__(self, manager: str) -> Connector:
        if manager not in self._connectors:
            self._connectors[manager] = connect(manager, self._accesses[manager], self.memory(manager))
        return self._connectors[manager]

    @property
    def slurm(self) -> SelfWaking:
        return self_waking(self._accesses[SLURM])

    def read(self, hosts: Collection[Host], ended_since: float | None = None) -> Snapshot:
        """Read these hosts' managers. It raises only if none can be read: otherwise the failure shows as ``blind``."""
        self._views, unread = {}, {}
        for manager in managers_of(hosts):
            try:
                self._views[manager] = self._read(manager, hosts)
            except SchedulerError as error:
                unread[manager] = str(error)
        if unread and not self._views:
            raise SchedulerError(_together(unread))
        if ended_since is not None and (view := self._views.get(SLURM)) and view.nodes:
            self._views[SLURM] = replace(view, ended=tuple(self.slurm.read_ended(ended_since)))
        strangers = {name: manager for manager in managers_of(hosts) for name in self._strangers(manager, hosts)}
        return merge(hosts, self._views, unread, strangers) if self._views else Snapshot()

    def _strangers(self, manager: str, hosts: Collection[Host]) -> list[str]:
        """Nodes that it lists against the inventory. They are remembered, as its jobs run on while it is down."""
        if not (outsiders := [host.node_name for host in hosts if host.scheduled and manager not in host.managers]):
            return []
        memory, view = self.memory(f"{manager}:strangers"), self._views.get(manager)
        if view:
            _, listed = site_names(manager, {host.node_name: host for host in hosts if host.scheduled}, view.nodes)
            forgotten: dict[str, str | None] = dict.fromkeys(() if view.blind else outsiders)
            memory.remember(forgotten | {host.node_name: "listed" for host in listed})
        known = memory.recall()
        return [name for name in outsiders if name in known]

    def _read(self, manager: str, hosts: Collection[Host]) -> Snapshot:
        return self[manager].read([host.name_in(manager) for host in hosts if manager in host.managers])

    def close(self, hosts: Collection[Host], reason: str) -> dict[str, str]:
        """Close hosts that were just read. Returns those that one of several managers refused, reopened, with why."""
        failed: dict[str, str] = {}
        managers = managers_of(hosts)
        for manager in managers:
            nodes = self._nodes(manager, [host for host in hosts if host.name not in failed])
            try:
                if nodes:
                    self[manager].close([node.name for node in nodes.values()], reason)
            except SchedulerError as error:
                if len(managers) == 1:
                    raise
                failed |= dict.fromkeys(nodes, f"{title(manager)}: {error}")
        if to_undo := [host for host in hosts if host.name in failed]:
            # What cannot be undone now still bears our mark, and the next pass opens it.
            with suppress(SchedulerError):
                self.read(to_undo)
                self.open(to_undo)
        return failed

    def open(self, hosts: Collection[Host]) -> None:
        """Open hosts that were just read, wherever they bear our mark. One manager's failure holds up no other."""
        # In native mode a boot erases the mark, and the caller knows from the store that the node is ours.
        errors, unmarked = {}, {host.name for host in hosts if host.is_native}
        for manager in managers_of(hosts):
            try:
                nodes = self._nodes(manager, hosts)
                if names := [node.name for name, node in nodes.items() if node.ours or name in unmarked]:
                    self[manager].open(names)
            except SchedulerError as error:
                errors[manager] = str(error)
        if errors:
            raise SchedulerError(_together(errors))

    def _nodes(self, manager: str, hosts: Collection[Host]) -> dict[str, Node]:
        nodes = self._views[manager].nodes if manager in self._views else ()
        found = matches(manager, (host for host in hosts if manager in host.managers), nodes)
        return {found[node.name].name: node for node in nodes if node.name in found}


def _together(errors: Mapping[str, str]) -> str:
    return "; ".join(said if len(errors) == 1 else f"{title(manager)}: {said}" for manager, said in errors.items())
