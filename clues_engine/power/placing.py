"""Place each manager's queue on its own view of the nodes, as that manager will, and add up what they need."""

from collections.abc import Mapping

from msgspec.structs import replace

from clues_engine.model.cluster import Node, Part, Snapshot
from clues_engine.model.job import Job, JobState
from clues_engine.model.plan import JobFate
from clues_engine.model.reasons import JobReason
from clues_engine.model.site import Site
from clues_engine.model.state import State
from clues_engine.power import vetoes
from clues_engine.power.capacity import Capacity, Tier
from clues_engine.power.claims import Gang
from clues_engine.power.demand import Demand
from clues_engine.power.draw import work_watts
from clues_engine.power.rooms import Room
from clues_engine.power.tiers import tiers
from clues_engine.power.upkeep import Chore
from clues_engine.power.view import View

# Where CPUs are not counted whole, a node has room for so many jobs for each that it has.
_SLICES = 1000
# From the furthest from starting to the nearest.
_UNDER_WAY = (JobReason.GATHERING, JobReason.WAKES, JobReason.BOOTING, JobReason.STALLED, JobReason.FITS)


class Placing:
    """``capacity`` and ``demand`` are the whole site's."""

    def __init__(
        self,
        site: Site,
        by_node: Mapping[str, View],
        chores: Mapping[str, list[Chore]],
        context: vetoes.Context,
        state: State,
    ) -> None:
        self._by_node, self._chores, self._context, self._stalls = by_node, chores, context, state.stalls
        self.watts = work_watts(site.hosts)
        self._self_waking = [name for name, view in by_node.items() if view.follows_slurm()]
        self._boots = {name: count for name, view in by_node.items() if (count := state.boots.get(view.host.name))}
        snapshot = context.snapshot
        self.tiers = tiers(snapshot.nodes, by_node, chores, context)
        self.capacity = Capacity(snapshot, self.tiers, self.watts, self._self_waking, self._boots)
        whole = replace(snapshot, jobs=()) if snapshot.parts else snapshot
        self.demand = Demand(whole, self.capacity, context.settings, state.stalls, context.now)
        for part in snapshot.parts:
            self._add(part)

    def apart(self, snapshot: Snapshot, names: Mapping[str, str]) -> Capacity:
        """Room of its own for a view whose nodes have these names in the site. What others woke counts as booting."""
        own = {name: theirs for theirs, name in names.items()}
        views = {theirs: view for theirs, name in names.items() if (view := self._by_node.get(name))}
        found = tiers(snapshot.nodes, views, self._chores, self._context)
        for index in self.demand.claims:
            if (theirs := own.get(self.capacity.names[index], "")) in found:
                found[theirs] = min(found[theirs], Tier.BOOTING)
        return Capacity(
            snapshot,
            {theirs: tier for theirs, tier in found.items() if theirs in names},
            {own[name]: watts for name, watts in self.watts.items() if name in own},
            [own[name] for name in self._self_waking if name in own],
            {own[name]: count for name, count in self._boots.items() if name in own},
        )

    def _add(self, part: Part) -> None:
        view = part.snapshot
        if not view.counts_cpus:
            view = replace(view, nodes=tuple(map(_sliced, view.nodes)))
        jobs = [_pieces(job, part.prefix) for job in view.jobs]
        fates: dict[str, JobFate] = {}
        # One piece that cannot be had must not keep nodes awake for the others, so such jobs miss a second round.
        for _ in range(2):
            view = replace(view, jobs=tuple(piece for pieces in jobs for piece in pieces))
            capacity = self.apart(view, part.names)
            before = list(capacity.rooms)
            demand = Demand(view, capacity, self._context.settings, self._stalls, self._context.now)
            split = {each[0].id: [demand.jobs.pop(piece.id) for piece in each] for each in jobs if len(each) > 1}
            fates |= demand.jobs | {job_id: _as_one(each) for job_id, each in split.items()}
            stuck = {job_id for job_id in split if fates[job_id].reason not in _UNDER_WAY and fates[job_id].nodes}
            if not stuck:
                break
            jobs = [pieces for pieces in jobs if pieces[0].id not in stuck]
        for job_id, fate in fates.items():
            names = tuple(part.names.get(name, name) for name in fate.nodes)
            self.demand.jobs[job_id] = JobFate(fate.reason, names) if names else fate
        self.demand.stalls |= demand.stalls
        self._take(part, demand, capacity, before)

    def _take(self, part: Part, demand: Demand, capacity: Capacity, before: list[Room]) -> None:
        """Carry a part's claims over to the whole."""
        whole = self.demand
        place = {index: self.capacity.index[part.names[capacity.names[index]]] for index in demand.claims}
        for index, fate in demand.claims.items():
            whole.claims.setdefault(place[index], fate)
            if self.capacity.tiers[place[index]] is not None:
                taken = before[index].cpus - capacity.rooms[index].cpus
                self.capacity.claim(place[index], self.capacity.rooms[place[index]].less(taken, 0, ()))
        for key, gang in demand.gangs.items():
            own = [place[index] for index in gang.own if whole.claims[place[index]] is demand.claims[index]]
            whole.gangs[part.prefix + key] = Gang({place[index] for index in gang.nodes}, own)


def _sliced(node: Node) -> Node:
    return replace(node, cpus=node.cpus * _SLICES, reserved_cpus=0, used_cpus=0, threads_per_core=1)


def _pieces(job: Job, prefix: str) -> list[Job]:
    """A job under its name in the site. One that needs several kinds of node becomes jobs that start together."""
    if prefix:
        job = replace(job, id=prefix + job.id, array_id=job.array_id and prefix + job.array_id)
    if not (job.more and job.state is JobState.PENDING):
        return [job]
    job = replace(job, together_id=job.together_id or job.id)
    other = replace(job, array_id=None, count=min(job.count, job.array_limit or job.count))
    return [job, *(replace(other, id=f"{job.id}+{n}", request=request) for n, request in enumerate(job.more, 1))]


def _as_one(fates: list[JobFate]) -> JobFate:
    """The piece that is furthest from starting speaks for the job."""
    worst = min(fates, key=lambda fate: _UNDER_WAY.index(fate.reason) if fate.reason in _UNDER_WAY else -1)
    return JobFate(worst.reason, tuple(dict.fromkeys(name for fate in fates for name in fate.nodes)))
