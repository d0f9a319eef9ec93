"""Asking OpenNebula, and disabling and enabling its hosts."""

import re
import time
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec
from ansible_collections.clues.energy.plugins.module_utils.switch import PowerError
from msgspec.structs import replace

from clues_engine.lrms.connector import Memory
from clues_engine.lrms.memory import recall, remember
from clues_engine.lrms.opennebula import vms
from clues_engine.lrms.opennebula.capture import without_secrets
from clues_engine.lrms.opennebula.hosts import Host
from clues_engine.lrms.opennebula.listings import Item, Listings, Server, root_of
from clues_engine.lrms.opennebula.memos import Memo
from clues_engine.lrms.opennebula.snapshot import Zone
from clues_engine.lrms.output import Output
from clues_engine.model.bulk import in_bulk
from clues_engine.model.cluster import Node, Snapshot
from clues_engine.model.errors import SchedulerError
from clues_engine.model.job import Request, Wait
from clues_engine.model.scheduler import OpenNebulaAccess

if TYPE_CHECKING:
    from ansible_collections.clues.energy.plugins.module_utils.one_client import Client

_ENABLE, _DISABLE = 0, 1
_MYSELF = -1
# Everyone's, of any ID, in any state but DONE. In one call, as pages could skip a VM.
_ALL_VMS = (-2, -1, -1, -1)
# Until 5.8.1 the plain pool had whole templates, and there was no other.
_NO_EXTENDED_POOL = re.compile(r"[0-4]\.|5\.[0-7](?!\d)|5\.8\.0")
_ONEADMIN = "0"


class OpenNebula:
    def __init__(self, access: OpenNebulaAccess, memory: Memory) -> None:
        self._access, self._memory = access, memory
        self._hosts: dict[str, Host] = {}  # as last read
        self._just_closed: set[str] = set()

    @in_bulk()
    def read(self, expected: Collection[str] = ()) -> Snapshot:
        known = recall(self._memory, Memo)
        zone = Zone(self._ask(), known)
        snapshot, self._hosts = zone.snapshot(), zone.hosts
        # Once it is seen enabled or offline, whoever disables it next owns it.
        lapsed = [name for name, host in zone.hosts.items() if name in known and not host.keeps_memo]
        remember(self._memory, dict.fromkeys(lapsed))
        closed, self._just_closed = self._just_closed, set()
        return _with_late_placements(snapshot, closed) if closed else snapshot

    def close(self, names: Collection[str], reason: str) -> None:
        hosts = [host for host in map(self._host, names) if host.memo or not host.is_closed]
        now = time.time()
        made = {
            host.name: Memo(id=host.id, reason=reason, closed_at=now, cpu=host.cpu, memory_kb=host.memory_kb)
            for host in hosts
        }
        remember(self._memory, made)
        for done, host in enumerate(hosts):
            try:
                self._call("one.host.status", host.id, _DISABLE)
            except SchedulerError as error:
                # Unless it was refused, this host's call may have arrived. The next read tells.
                untouched = hosts[done if _was_refused(error) else done + 1 :]
                remember(self._memory, {each.name: each.memo for each in untouched})
                raise
            self._just_closed.add(host.name)

    def open(self, names: Collection[str]) -> None:
        known, opened = recall(self._memory, Memo), []
        try:
            for host in map(self._host, names):
                if host.name in known:
                    self._call("one.host.status", host.id, _ENABLE)
                    opened.append(host.name)
        finally:
            remember(self._memory, dict.fromkeys(opened))

    @in_bulk()
    def capture(self) -> dict[str, bytes]:
        listings = self._ask()
        files = without_secrets(listings, Zone(listings, {}).requests.names)
        return files | {"server.json": msgspec.json.encode(listings.server)}

    def advice(self) -> list[tuple[bool, str]]:
        server = self._server
        version, account = server.version_problem(), server.account_problem()
        findings = [
            (not version, version or f"OpenNebula is {server.version}"),
            (not account, account or f"{server.account} may disable hosts and see all VMs"),
        ]
        if self._client.url.startswith("https:") and not self._access.validate_certs:
            findings.append((True, "OpenNebula's certificate is not verified; see clues_opennebula_ca_path"))
        return findings

    def _host(self, name: str) -> Host:
        if name not in self._hosts:
            raise SchedulerError(f"OpenNebula has no host {name}")
        return self._hosts[name]

    def _ask(self) -> Listings:
        listings = Listings()
        listings.server = self._server
        listings.add(self._output("one.clusterpool.info"), "CLUSTER_POOL")
        listings.add(self._output("one.hostpool.info"), "HOST_POOL")
        method = "one.vmpool.info" if _NO_EXTENDED_POOL.match(listings.server.version) else "one.vmpool.infoextended"
        listings.add(self._output(method, *_ALL_VMS), "VM_POOL")
        for number in [number for number, vm in listings.vms.items() if vms.hides_a_host(vm)]:
            listings.add(self._output("one.vm.info", number), "VM")
        return listings

    @cached_property
    def _server(self) -> Server:
        version = self._output("one.system.version").text().strip()
        user, zones = self._item("one.user.info", _MYSELF), self._item("one.zonepool.info")
        groups = [user.text("GID"), *(each.text for each in user.all("GROUPS", "ID"))]
        front_ends = [self._client.host]
        for endpoint in zones.all("ZONE", "SERVER_POOL", "SERVER", "ENDPOINT"):
            with suppress(ValueError):
                front_ends.append(urlsplit(endpoint.text or "").hostname or "")
        front_ends += [each.text or "" for each in zones.all("ZONE", "SERVER_POOL", "SERVER", "NAME")]
        return Server(
            version=version,
            account=user.text("NAME"),
            sees_all=_ONEADMIN in (user.text("ID"), *groups),
            front_ends=tuple(dict.fromkeys(filter(None, front_ends))),
        )

    @cached_property
    def _client(self) -> "Client":
        from ansible_collections.clues.energy.plugins.module_utils.one_client import Client

        access = self._access
        try:
            return Client(access.url, access.auth_file, access.validate_certs, access.ca_path)
        except PowerError as error:
            raise SchedulerError(f"{error}; see the settings clues_opennebula_*") from None

    def _call(self, method: str, *params: int) -> object:
        try:
            return self._client.call(method, *params, timeout_s=self._access.timeout_s)
        except PowerError as error:
            raise SchedulerError(str(error)) from error

    def _output(self, method: str, *params: int) -> Output:
        return Output(f"the reply to `{method}`", str(self._call(method, *params)).encode())

    def _item(self, method: str, *params: int) -> Item:
        output = self._output(method, *params)
        return Item(root_of(output), output)


def _was_refused(error: SchedulerError) -> bool:
    from ansible_collections.clues.energy.plugins.module_utils.one_client import RefusedError, UnreachedError

    return isinstance(error.__cause__, RefusedError | UnreachedError)


def _with_late_placements(snapshot: Snapshot, closed: Collection[str]) -> Snapshot:
    """The scheduler works from an earlier list of hosts, and oned deploys to a disabled one if it is told to.

    So a host that was closed a moment ago is not safe from a VM that fits it and has no verdict yet.
    """
    undecided = {job.request: job.id for job in snapshot.jobs if job.wait is Wait.TURN}
    labels = {label for request in undecided for label in request.features[0].every}
    suitable = {label: set(closed).intersection(snapshot.selections[label]) for label in labels}

    def fits(request: Request, node: Node) -> bool:
        has_room = request.cpus <= node.cpus and request.memory_per_node_mb <= node.memory_mb
        return has_room and all(node.name in suitable[label] for label in request.features[0].every)

    def doubted(node: Node) -> Node:
        if not (vm := next((vm for request, vm in undecided.items() if fits(request, node)), None)):
            return node
        return replace(node, half_open=True, state=f"{node.state}, but the scheduler may be placing VM {vm} there")

    return replace(snapshot, nodes=tuple(doubted(node) if node.name in closed else node for node in snapshot.nodes))
