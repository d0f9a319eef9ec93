"""Machines, from the vnodes that each one's MoM reports."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from clues_engine.lrms.marks import Marks
from clues_engine.lrms.pbs.listing import Listings, Record
from clues_engine.lrms.pbs.machines import FULL, Handle, Part, states_of, with_state
from clues_engine.lrms.pbs.values import count, megabytes, moment, units
from clues_engine.model.cluster import Node
from clues_engine.model.job import Gres

AVAILABLE, ASSIGNED = "resources_available.", "resources_assigned."
_USUAL_PORT = "15002"


def consumables(listings: Listings) -> frozenset[str]:
    """Besides CPUs and memory. Only managers may list the definitions, but what jobs use up is shown as assigned."""
    keys = {key for vnode in listings.nodes.values() for key in vnode}
    assigned = {key.removeprefix(ASSIGNED) for key in keys if key.startswith(ASSIGNED)}
    return frozenset({name for name in assigned if AVAILABLE + name in keys} - {"ncpus", "mem"} | {"ngpus"})


class Machine:
    def __init__(self, vnodes: Mapping[str, Record]) -> None:
        self.vnodes = vnodes
        # The natural vnode, which stands for the host.
        natural = (name for name, vnode in vnodes.items() if vnode.get(f"{AVAILABLE}host") == name)
        self.name = next(natural, next(iter(vnodes)))
        first = vnodes[self.name]
        if self.name.endswith("]"):
            self.name = first.get(f"{AVAILABLE}host") or self.name
        self.mom, self.comment = first.get("Mom", ""), first.get("comment", "")
        self.working = [vnode for vnode in vnodes.values() if "stale" not in vnode["state"].lower()] or [first]

    def aliases(self) -> set[str]:
        return {*self.vnodes, *(vnode.get(f"{AVAILABLE}host", self.name) for vnode in self.vnodes.values())}

    def handle(self) -> Handle:
        """The server finds a host by its MoM. One machine may run several, on different ports."""
        ports = {vnode.get("Port", _USUAL_PORT) for vnode in self.vnodes.values()}
        host = self.mom or self.name
        return Handle([host] if ports == {_USUAL_PORT} else [f"{host}:{port}" for port in ports], self.comment)

    def offers(self) -> dict[str, tuple[str, ...]]:
        """The value of each resource on each vnode. A chunk may take from several of them."""
        values: dict[str, dict[str, None]] = defaultdict(dict)
        for vnode in self.working:
            for key, value in vnode.items():
                if key.startswith(AVAILABLE):
                    values[key.removeprefix(AVAILABLE)][value] = None
        return {name: tuple(each) for name, each in values.items()}

    def places(self) -> set[tuple[str, str]]:
        """The queue and the scheduler's partition that each vnode is tied to."""
        with_cpus = [vnode for vnode in self.working if count(vnode.get(f"{AVAILABLE}ncpus"))] or self.working
        return {(vnode.get("queue", ""), vnode.get("partition", "")) for vnode in with_cpus}

    def node(self, counted: Collection[str], marks: Marks, in_utc: bool, shared: Collection[str]) -> Node:
        """``shared`` are the MoMs that report a vnode together with another."""
        have, used = Counter[str](), Counter[str]()
        parts = [Part(states_of(vnode["state"]), vnode.get("comment", "")) for vnode in self.vnodes.values()]
        for vnode in self.working:
            is_full = bool(states_of(vnode["state"]) & FULL)
            for name in ("ncpus", "mem", *counted):
                measure = megabytes if name == "mem" else units
                total, taken = measure(vnode.get(AVAILABLE + name)), measure(vnode.get(ASSIGNED + name))
                have[name] += total
                used[name] += max(total, taken) if is_full and name == "ncpus" else taken
        vnodes = self.vnodes.values()
        last_used = [at for vnode in vnodes if (at := moment(vnode.get("last_used_time"), in_utc))]
        node = Node(
            name=self.name,
            state=",".join({state.strip(): None for vnode in vnodes for state in vnode["state"].split(",")}),
            cpus=have["ncpus"],
            memory_mb=have["mem"],
            gres=_gres(have, counted),
            hostname=self.mom,
            units=tuple(self.vnodes),
            used_cpus=used["ncpus"],
            used_memory_mb=used["mem"],
            used_gres=_gres(used, counted),
            busy=used["ncpus"] > 0 or any(vnode.get("jobs") or vnode.get("maintenance_jobs") for vnode in vnodes),
            # Closing it would degrade the reservation, which PBS then moves or cannot start.
            planned=any(vnode.get("resv") for vnode in vnodes),
            last_busy_at=max(last_used, default=None),
            blind="it shares a vnode with another host" if self.mom in shared else None,
        )
        return with_state(node, parts, marks)


def machines_of(listings: Listings) -> tuple[list[Machine], set[str]]:
    """The machines, and the MoMs that share a vnode."""
    groups: dict[str, dict[str, Record]] = defaultdict(dict)
    for name, vnode in listings.nodes.items():
        groups[(vnode.get("Mom") or vnode.get(f"{AVAILABLE}host") or name).lower()][name] = vnode
    machines = [Machine(vnodes) for vnodes in groups.values()]
    lists = [machine.mom for machine in machines if "," in machine.mom]
    return machines, {*lists, *(mom.strip() for each in lists for mom in each.split(","))}


def _gres(amounts: Mapping[str, int], counted: Collection[str]) -> tuple[Gres, ...]:
    return tuple(Gres(gres_name(name), None, amounts[name]) for name in sorted(counted) if amounts[name])


def gres_name(resource: str) -> str:
    return "gpu" if resource == "ngpus" else resource
