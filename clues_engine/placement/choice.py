"""Choosing hosts and licences for a run."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from math import inf
from typing import Any

from msgspec import Struct

from clues_engine.model.nodeset import fold
from clues_engine.model.sharing import Aim, Claim, Hold, Member
from clues_engine.placement.expression import Facts, Value
from clues_engine.placement.hosts import RUN_QUEUES, Bookings, Seen
from clues_engine.placement.requirement import Requirement, RequirementError, Usage
from clues_engine.placement.resources import BUSYNESS, LOAD_INDICES, STATIC, TEXTS

NO_BOOKINGS = Bookings((), 0)
_REASONS_TOLD, _LONGEST_NODE_SET = 6, 60
_SLACK = 1e-9


class Ask(Struct, frozen=True):
    requirement: Requirement
    tasks: int = 1
    local: Facts = {}  # of the host that asks

    @property
    def per_host(self) -> int:
        return self.tasks if self.requirement.one_host else min(self.tasks, self.requirement.per_host or 1)


class Shortfall(Struct, frozen=True):
    message: str
    is_turn: bool = False  # only what other runs have reserved is in the way
    licences: tuple[Hold, ...] = ()  # those that it waits for


_MOVED = Shortfall("what it chose is no longer to be had")


def check(requirement: Requirement, members: Iterable[Member], licences: Mapping[str, float]) -> None:
    """Refuse what no load and no waiting could make right."""
    own = {name: value for member in members for name, value in member.resources}
    requirement.refuse_unknown({*LOAD_INDICES, *STATIC, "cluster", *own, *licences})
    for usage in (usage for choice in requirement.rusage for usage in choice):
        if (name := usage.resource.name) in (*TEXTS, "cluster") or isinstance(own.get(name), str):
            raise RequirementError(requirement.text, usage.resource.at, f"{name} is a word, which cannot be reserved")


def choose(ask: Ask, hosts: Sequence[Seen], licences: Mapping[str, float], booked: Bookings) -> Claim | Shortfall:
    """Hosts that are asleep are taken only where the others will not do."""
    shortfalls = []
    for usages in ask.requirement.rusage or ((),):
        outcome = _choose(ask, usages, hosts, licences, booked)
        if isinstance(outcome, Claim):
            return outcome
        shortfalls.append(outcome)
    return max(shortfalls, key=lambda each: each.is_turn)


def confirm(
    claim: Claim, ask: Ask, hosts: Sequence[Seen], licences: Mapping[str, float], booked: Bookings
) -> Claim | Shortfall:
    """The claim itself, if what it holds could still be had on its ``hosts``. Another alternative will not do."""

    def amounts(of: Claim) -> Counter[tuple[str, float]]:
        return Counter((hold.resource, hold.amount) for hold in of.holds)

    outcomes = [_choose(ask, usages, hosts, licences, booked) for usages in ask.requirement.rusage or ((),)]
    if any(isinstance(each, Claim) and amounts(each) == amounts(claim) for each in outcomes):
        return claim
    return max(
        (each for each in outcomes if isinstance(each, Shortfall)), key=lambda each: each.is_turn, default=_MOVED
    )


def _choose(
    ask: Ask, usages: Sequence[Usage], hosts: Sequence[Seen], licences: Mapping[str, float], booked: Bookings
) -> Claim | Shortfall:
    seats = tuple(_hold(each, None, _shares(each, ask.tasks, ask)) for each in usages if each.resource.name in licences)
    needed = Counter[str]()
    for hold in seats:
        needed.update({hold.resource: hold.amount})
    for name, amount in needed.items():
        if amount > licences[name]:
            return Shortfall(f"it needs {amount:g} of {name}, and the site has {licences[name]:g}")
    on_hosts = [each for each in usages if each.resource.name not in licences]
    free = {name: total - booked.held(None).get(name, 0) for name, total in licences.items()}
    short = [name for name, amount in needed.items() if amount > free[name] + _SLACK]
    chosen = _hosts(ask, on_hosts, hosts, free, booked)
    if isinstance(chosen, str) and isinstance(why := _hosts(ask, on_hosts, hosts, licences, NO_BOOKINGS), str):
        return Shortfall(why)
    if short:
        return Shortfall(f"other runs hold or await the {licences[short[0]]:g} of {short[0]}", True, seats)
    if isinstance(chosen, str):
        return Shortfall("other runs have reserved what it needs", True)
    holds = [_hold(each, name, _shares(each, count, ask)) for name, count in chosen.items() for each in on_hosts]
    return Claim(aim=Aim.RUN, hosts=tuple(Counter(chosen).elements()), holds=(*seats, *holds))


def _shares(usage: Usage, tasks: int, ask: Ask) -> int:
    """An amount is for each task, unless the string says otherwise."""
    return {"job": 1, "host": -(-tasks // ask.per_host)}.get(usage.per or "", tasks)


def _hold(usage: Usage, host: str | None, shares: int) -> Hold:
    amount, name = usage.amount * shares, usage.resource.name
    return Hold(resource=name, amount=min(amount, 1e18), host=host, duration_s=usage.duration_s, decays=usage.decays)


def _hosts(
    ask: Ask, usages: Sequence[Usage], hosts: Sequence[Seen], licences: Mapping[str, float], booked: Bookings
) -> dict[str, int] | str:
    """The tasks for each host, or why there are too few."""
    ruled_out: dict[str, list[str]] = defaultdict(list)
    groups: dict[tuple[Value, ...], list[tuple[Any, Seen]]] = defaultdict(list)
    for host in hosts:
        facts = {**booked.facts(host), **licences}
        reasons = [f"{term.text} rules out" for term in ask.requirement.unmet(facts, ask.local)]
        reasons += [
            f"rusage[{each.resource.name}={each.amount:g}] rules out" for each in usages if _lacks(facts, each, ask)
        ]
        if not reasons and (obstacle := host.obstacle()):
            reasons = [f'"{obstacle}" rules out']
        for reason in reasons:
            ruled_out[reason].append(host.name)
        if not reasons:
            kind = tuple(facts.get(each.name) for each in ask.requirement.same)
            groups[kind].append((rank(host, ask.requirement, facts, booked), host))
    wanted = -(-ask.tasks // ask.per_host)
    sets = [sorted(group, key=lambda pair: pair[0])[:wanted] for group in groups.values() if len(group) >= wanted]
    if not sets:
        return _explained(ruled_out, len(hosts), wanted, [len(group) for group in groups.values()])
    best = min(sets, key=lambda pairs: (sum(host.is_asleep for _, host in pairs), pairs[-1][0]))
    return {host.name: min(ask.per_host, ask.tasks - place * ask.per_host) for place, (_, host) in enumerate(best)}


def _lacks(facts: Facts, usage: Usage, ask: Ask) -> bool:
    if usage.resource.name in BUSYNESS:
        return False
    have = facts.get(usage.resource.name, 0)
    return isinstance(have, int | float) and have + _SLACK < usage.amount * _shares(usage, ask.per_host, ask)


def rank(host: Seen, requirement: Requirement, facts: Facts, booked: Bookings) -> tuple[Any, ...]:
    """Lower is better. After the string's own order comes LSF's usual one, r15s:pg."""

    def badness(name: str) -> float:
        if not isinstance(value := facts.get(name), int | float):
            return inf
        if name in RUN_QUEUES:
            # How long one more task would take: the queue for each CPU, itself included, over their speed.
            return round((1 + (value + booked.unseen_load(host)) / host.cpus) / host.member.share.cpu_factor, 2)
        if name == "ut":
            return round(value + booked.unseen_load(host) / host.cpus, 2)
        return value if name in BUSYNESS else -value

    own = [(badness(each.resource.name), each.worst_first) for each in requirement.order]
    asked = [-value if worst_first and value != inf else value for value, worst_first in own]
    return host.is_asleep, *asked, badness("r15s"), booked.tasks(host.name), badness("pg"), host.run_queue(), host.name


def _explained(ruled_out: Mapping[str, list[str]], count: int, wanted: int, groups: Sequence[int]) -> str:
    if not groups:
        head = f"none of the {count} hosts will do" if count != 1 else "the one host will not do"
    elif sum(groups) >= wanted:
        head = f"it needs {wanted} hosts that are the same, and the most alike are {max(groups)}"
    else:
        head = f"it needs {wanted} hosts, and {sum(groups)} of the {count} will do"
    most = sorted(ruled_out.items(), key=lambda item: -len(item[1]))[:_REASONS_TOLD]
    told = "; ".join(f"{reason} {counted(names)}" for reason, names in most)
    return f"{head}: {told}" if told else head


def counted(names: Collection[str]) -> str:
    """How many hosts, and which if that is short."""
    return f"{len(names)} ({named})" if len(named := fold(names)) <= _LONGEST_NODE_SET else str(len(names))
