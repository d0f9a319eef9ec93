"""Find nodes for users' requests, each user within a quota."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from math import ceil

from msgspec.structs import replace

from clues_engine.model.cluster import Node, Snapshot
from clues_engine.model.job import FeatureChoice, Gres, Job, JobState, Request, Wait
from clues_engine.model.nodeset import MAX_NODES
from clues_engine.model.plan import Fate, JobFate
from clues_engine.model.reasons import JobReason, Reason
from clues_engine.model.site import SiteSettings
from clues_engine.model.units import format_duration
from clues_engine.model.wish import Answer, Need, Progress, Wish
from clues_engine.placement.expression import Facts, Value
from clues_engine.placement.parser import parse
from clues_engine.placement.requirement import Requirement, RequirementError, Usage
from clues_engine.placement.resources import LOAD_INDICES, STATIC
from clues_engine.power.capacity import Capacity
from clues_engine.power.demand import Demand
from clues_engine.power.view import View

_COMING = (JobReason.WAKES, JobReason.BOOTING)
_GPU_NAMES = ("ngpus", "ngpus_physical")


class Granting:
    """Requests are placed apart from the queue: the job that follows a request is the same demand, not more."""

    def __init__(
        self,
        snapshot: Snapshot,
        by_node: Mapping[str, View],
        room_for: Callable[[Snapshot], Capacity],
        settings: SiteSettings,
        now: float,
    ) -> None:
        self.wanted: dict[str, Fate] = {}
        self.answers: dict[str, Answer] = {}
        self._settings, self._now = settings, now
        self._selections: dict[str, tuple[str, ...]] = {}
        self._snapshot = Snapshot(
            nodes=snapshot.nodes, reservations=snapshot.reservations, selections=self._selections, whole_cores=False
        )
        self._capacity = room_for(self._snapshot)
        self._facts = {node.name: _facts(node, by_node.get(node.name)) for node in snapshot.nodes}
        self._known = {name for facts in self._facts.values() for name in facts}
        self._at_work = {(job.user, name) for job in (*snapshot.jobs, *snapshot.ended) for name in job.nodes}
        self._charged: dict[str, set[str]] = defaultdict(set)

    def answer(self, wishes: Iterable[Wish]) -> None:
        for wish in sorted(wishes, key=lambda wish: (not wish.held, wish.made_at, wish.need.id)):
            try:
                answer = self._answer(wish)
            except RequirementError as error:
                answer = Answer(Progress.REFUSED, str(error))
            self.answers[wish.need.id] = answer
            self._charged[wish.user].update(answer.nodes)
            for name in answer.nodes:
                self.wanted.setdefault(name, Fate(Reason.REQUEST, f"{wish.need.id}, by {wish.user}"))

    def _answer(self, wish: Wish) -> Answer:
        settings, need = self._settings, wish.need
        if need.seconds > settings.request_max_time_s and not wish.is_operators:
            return Answer(
                Progress.REFUSED, f"a request may last at most {format_duration(settings.request_max_time_s)}"
            )
        # Its own job may take the nodes the moment that they open, before any pass has seen them free.
        if not wish.held and any((wish.user, name) in self._at_work for name in wish.coming):
            wish = replace(wish, held=wish.coming)
        if wish.held:
            # Until its job comes, its room is no one else's.
            self._place(wish, replace(self._request(need), required_nodes=wish.held, max_nodes=len(wish.held)))
            return Answer(Progress.READY, "its nodes are kept awake until it expires", wish.held)
        request = self._request(need)
        quota = MAX_NODES if wish.is_operators else settings.request_max_nodes
        left = quota - len(self._charged[wish.user])
        fate = JobFate(JobReason.IMPOSSIBLE)
        if request.min_nodes <= left:
            fate = self._place(wish, replace(request, max_nodes=min(left, request.max_nodes or left)))
        if fate.reason is JobReason.FITS:
            return Answer(Progress.READY, "its nodes are awake and open", fate.nodes)
        if fate.reason in _COMING:
            return Answer(Progress.WAKING, "its nodes are being woken", fate.nodes)
        if fate.reason is JobReason.IGNORED:
            return Answer(Progress.REFUSED, fate.reason.sentence)
        if fate.reason is not JobReason.IMPOSSIBLE:
            return Answer(Progress.WAITING, fate.reason.sentence)
        if left < quota and request.min_nodes <= quota:
            return Answer(
                Progress.WAITING, f"its user's other requests hold {quota - left} of the {quota} nodes allowed"
            )
        within = "" if wish.is_operators else f" within the quota of {quota} for each user"
        return Answer(Progress.REFUSED, self._ruled_out(need) or f"no set of nodes{within} meets it")

    def _place(self, wish: Wish, request: Request) -> JobFate:
        job = Job(id=wish.need.id, state=JobState.PENDING, wait=Wait.TURN, request=request, user=wish.user)
        return Demand(replace(self._snapshot, jobs=(job,)), self._capacity, self._settings, {}, self._now).jobs[job.id]

    def _request(self, need: Need) -> Request:
        requirement = parse(need.requirement)
        requirement.refuse_unknown(self._known)
        usages = requirement.rusage[0] if requirement.rusage else ()
        memory_mb = need.memory_mb or ceil(sum(each.amount for each in usages if each.resource.name == "mem"))
        nodes = 1 if requirement.one_host else need.nodes
        cpus_per_task = (need.cpus or 1) if need.tasks else 1
        tasks = max(need.tasks or need.cpus or 1, nodes or 1)
        return Request(
            min_nodes=nodes or -(-tasks // (requirement.per_host or tasks)),
            max_nodes=nodes,
            tasks=tasks,
            cpus=tasks * cpus_per_task,
            cpus_per_task=cpus_per_task,
            tasks_per_node=requirement.per_host and min(tasks, requirement.per_host),
            memory_per_node_mb=0 if need.tasks else memory_mb,
            memory_per_cpu_mb=ceil(memory_mb / cpus_per_task) if need.tasks else 0,
            gres_per_node=self._gres(usages),
            exclusive=bool(need.nodes and not (need.cpus or need.tasks)),
            features=self._choices(need.id, requirement, usages),
            time_limit_s=ceil(need.seconds),
        )

    def _gres(self, usages: Iterable[Usage]) -> tuple[Gres, ...]:
        counted = {gres.name for node in self._snapshot.nodes for gres in node.gres} if usages else set()
        amounts = (("gpu" if each.resource.name in _GPU_NAMES else each.resource.name, each.amount) for each in usages)
        return tuple(Gres(name, None, ceil(amount)) for name, amount in amounts if name in counted and amount > 0)

    def _choices(self, key: str, requirement: Requirement, usages: Iterable[Usage]) -> tuple[FeatureChoice, ...]:
        """One for each set of nodes that `same` allows."""
        if not (requirement.select or requirement.same or usages):
            return (FeatureChoice(),)
        sets: dict[tuple[Value, ...], list[str]] = {}
        for name, facts in self._facts.items():
            if requirement.admits(facts) and all(_may_have(facts, each) for each in usages):
                sets.setdefault(tuple(facts.get(each.name) for each in requirement.same), []).append(name)
        labelled = {f"({key} {number})": tuple(names) for number, names in enumerate(sets.values())}
        self._selections.update(labelled)
        return tuple(FeatureChoice(every=(label,)) for label in labelled)

    def _ruled_out(self, need: Need) -> str | None:
        requirement = parse(need.requirement)
        unmet = [requirement.unmet(facts) for facts in self._facts.values()]
        if not all(unmet):
            return None
        counts = Counter(term.text for terms in unmet for term in terms).most_common(5)
        return f"none of the {len(unmet)} nodes meets it: " + ", ".join(f"{text} rules out {n}" for text, n in counts)


def _may_have(facts: Facts, usage: Usage) -> bool:
    have = facts.get(usage.resource.name, 0)
    return not isinstance(have, int | float) or have >= usage.amount


def _facts(node: Node, view: View | None) -> Facts:
    """What only a measurement could tell is unknown, and so counts as met."""
    facts: dict[str, Value] = dict.fromkeys((*LOAD_INDICES, *STATIC))
    facts |= dict.fromkeys((*node.partitions, *node.features), 1)
    counts = Counter[str]()
    for gres in node.gres:
        counts.update(dict.fromkeys(filter(None, (gres.name, gres.type)), gres.count))
    facts |= counts
    facts |= dict.fromkeys(_GPU_NAMES, counts["gpu"])
    facts |= {"hname": node.name, "server": 1, "ncpus": node.cpus, "maxtmp": node.tmp_disk_mb or None}
    facts |= {"maxmem": node.memory_mb or None, "mem": node.memory_mb - node.used_memory_mb if node.memory_mb else None}
    return facts | dict(view.host.resources if view else ())
