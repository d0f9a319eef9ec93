"""From the site's hosts and a queue of graphs to a schedule."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import fold
from clues_engine.model.sharing import Claim, Member, Standing
from clues_engine.model.text import did_you_mean
from clues_engine.model.units import format_duration
from clues_engine.placement.choice import NO_BOOKINGS, Shortfall, choose
from clues_engine.placement.graphs import lists
from clues_engine.placement.graphs.array import array
from clues_engine.placement.graphs.graph import USUAL_TIME_S, Graph
from clues_engine.placement.graphs.problem import Link, Machine, Problem, Schedule
from clues_engine.placement.hosts import Seen
from clues_engine.sharing.placer import NoHostError
from clues_engine.sharing.view import View

Tell = Callable[[str], None]
# Which hosts are planned for: all, as if free; those that the matrix has as idle; all, as they are now; or all,
# where it is Slurm that knows what they have.
Basis = Literal["inventory", "discovered", "live", "slurm"]
# A host that takes no run now may do so later, but is planned for only where no other will do.
_MUCH_LATER_S = 1e7
_ANY_CPUS = 1 << 30


class Method(NamedTuple):
    algorithm: str = "array"
    for_energy: bool = False
    deadline_s: float | None = None
    seed: int = 0
    effort: float = 1

    def schedule(self, problem: Problem) -> Schedule:
        if self.algorithm != "array":
            return lists.heft(problem) if self.algorithm == "heft" else lists.cpop(problem)
        return array(
            problem, for_energy=self.for_energy, deadline_s=self.deadline_s, seed=self.seed, effort=self.effort
        )


def servers(view: View, names: Sequence[str]) -> list[Member]:
    if not (found := [each for each in view.members(names or None) if each.share.is_server]):
        raise InputError("none of the hosts takes runs; see clues_server")
    return found


def problem_of(view: View, graphs: Sequence[Graph], members: Sequence[Member], basis: Basis, tell: Tell) -> Problem:
    """Nothing is probed here. The inventory's basis uses only such readings as the view has loaded."""
    _check_times(view, graphs, tell)
    hosts = [view.seen(each, may_wake=basis == "live") for each in members]
    if basis == "discovered" and not (hosts := [each for each in hosts if each.is_idle()]):
        raise NoHostError("the resource matrix has no idle host among its recent readings; run `clues discover`")
    # A host that cannot be measured now is taken to be like the smallest that was.
    guess = min((each.cpus for each in hosts if each.facts["ncpus"] and basis == "live"), default=1)
    if unknown := [each.name for each in hosts if not each.facts["ncpus"]]:
        tell(f"the CPUs of {fold(unknown)} are not known, and are taken to be {guess:g}; set clues_cpus")
    # A host that is asleep is judged as it would be when idle, and so is each here.
    rested = [Seen(e.member, view.matrix.get(e.member), (Standing.ASLEEP, ""), is_current=False) for e in hosts]

    def admits(requirement: str) -> list[bool]:
        ask = view.ask(requirement)
        if isinstance(shortfall := choose(ask, rested, view.licences, NO_BOOKINGS), Shortfall):
            raise InputError(shortfall.message)
        return [isinstance(choose(ask, [each], view.licences, NO_BOOKINGS), Claim) for each in rested]

    settings = view.settings
    within = Link(settings.cluster_bandwidth, settings.cluster_latency_s)
    between = Link(settings.intercluster_bandwidth, settings.intercluster_latency_s)
    return Problem(
        graphs, [_machine(each, basis, guess) for each in hosts], within, between, None if basis == "slurm" else admits
    )


def _machine(host: Seen, basis: Basis, guess: float) -> Machine:
    member, cpus, free_at_s = host.member, host.cpus, 0.0
    if basis == "discovered":
        cpus = max(1, round(cpus * (1 - host.run_queue())))
    elif basis == "slurm":
        cpus = _ANY_CPUS
    elif basis == "live":
        cpus = cpus if host.facts["ncpus"] else guess
        free_at_s = member.watts.boot_time_s if host.is_asleep else _MUCH_LATER_S if host.obstacle() else 0
    return Machine(
        name=member.name,
        cluster=member.share.cluster,
        cpus=int(cpus),
        speed=member.share.cpu_factor,
        power=member.watts,
        sleeps=member.may_sleep,
        boots=member.may_sleep if basis == "inventory" else host.is_asleep,
        free_at_s=free_at_s,
    )


def _check_times(view: View, graphs: Sequence[Graph], tell: Tell) -> None:
    known = {name for each in view.around.directory.members for name in (each.name, each.share.cluster)}
    for graph in graphs:
        for task in graph.tasks:
            for name in (each for each in task.times_s if each not in known):
                near = did_you_mean(name, known)
                raise InputError(f"{graph.name}: task {task.id!r} has a time for {name}, no host or cluster{near}")
    if untimed := sum(task.time_s is None and not task.times_s for graph in graphs for task in graph.tasks):
        tell(f"{format_duration(USUAL_TIME_S)} is assumed for each task that has no time: {untimed:,} of them")
