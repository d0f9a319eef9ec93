"""From a requirement string to the hosts that a job may use and what it reserves there."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import ceil

from clues_engine.model.errors import CluesError, InputError
from clues_engine.model.text import did_you_mean
from clues_engine.placement.choice import counted
from clues_engine.placement.expression import Value, holds, names_in
from clues_engine.placement.requirement import Requirement, RequirementError, Usage
from clues_engine.placement.resources import LOAD_INDICES
from clues_engine.sharing.batch.hosts import GPU_NAMES, Host, hosts_of
from clues_engine.sharing.batch.manager import Manager
from clues_engine.sharing.batch.order import GPU, MEMORY, Need, Order, Plan
from clues_engine.sharing.placer import NoHostError
from clues_engine.sharing.view import View

# The parser reads these and keeps nothing of them.
_LSF_ALONE = re.compile(r"\b(?:affinity|cu)\s*\[[^\]]*\]|\b(?:block|gtile|stripe)\b(?=[^\[]*\])|\bptile\s*=\s*[^\d\s]+")
_MEASURED = frozenset(LOAD_INDICES) - {"mem", "swp"}


class Planner:
    def __init__(self, manager: Manager, view: View, order: Order, requirement: Requirement) -> None:
        self._manager, self._order, self._requirement = manager, order, requirement
        self._hosts = hosts_of(manager, view)
        self._local = view.local() if "local" in requirement.text else {}
        one_host = requirement.one_host or order.tasks == 1
        self._tile = order.tasks if one_host else requirement.per_host and min(order.tasks, requirement.per_host)
        known = {*(name for host in self._hosts for name in host.facts), *LOAD_INDICES}
        requirement.refuse_unknown(
            known | {name for each in view.around.directory.members for name, _ in each.resources}
        )
        queues = [each.name for each in manager.snapshot.partitions]
        for name in (order.queue or "").split(","):
            if queues and re.fullmatch(r"[\w.-]+", name) and name not in queues:
                near = did_you_mean(name, queues)
                raise InputError(f"{manager.title} has no queue called {name}{near}")

    def plan(self, notes: list[str]) -> Plan:
        """With the first alternative of rusage that can be met."""
        choices, failures = self._requirement.rusage or ((),), []
        for number, usages in enumerate(choices, 1):
            own = [f"alternative {number} of rusage is taken, and no other will be tried"] if len(choices) > 1 else []
            try:
                plan = self._plan(usages, own)
            except CluesError as error:
                failures.append(error)
            else:
                notes += own
                return plan
        raise failures[0]

    def _plan(self, usages: Sequence[Usage], notes: list[str]) -> Plan:
        needs, licences = self._reserved(usages, notes)
        ruled_out: dict[str, list[str]] = defaultdict(list)
        classes: dict[tuple[Value, ...], list[Host]] = defaultdict(list)
        for host in self._hosts:
            reasons = [term.text for term in self._requirement.unmet(host.facts, self._local)]
            if self._order.hosts is not None and host.name not in self._order.hosts:
                reasons = ["the list of hosts"]
            if not reasons:
                classes[tuple(host.facts.get(each.name) for each in self._requirement.same)].append(host)
            for reason in reasons or self._obstacles(host, needs):
                ruled_out[reason].append(host.node.name)
        able = [(hosts, picked) for hosts in classes.values() if (picked := self._pick(hosts, needs))]
        if not able:
            raise NoHostError(self._shortfall(ruled_out, needs))
        default = None if self._order.queue else self._manager.default_queue()

        def merit(hosts: list[Host]) -> tuple[bool, bool, int]:
            in_default = [each for each in hosts if default in each.node.partitions]
            is_known = all(hosts[0].facts.get(each.name, 0) is not None for each in self._requirement.same)
            return bool(self._pick(in_default, needs)), is_known, sum(self._free(each, needs) for each in hosts)

        hosts, picked = max(able, key=lambda pair: merit(pair[0]))
        if default and not merit(hosts)[0] and not self._manager.TAKES_STRINGS:
            others = sorted({queue for each in hosts for queue in each.node.partitions} - {default})
            notes.append(f"too few of these hosts are in the default queue, {default}; name one: {', '.join(others)}")
        notes += self._unhonoured(hosts)
        names = {host.node.name for host in hosts}
        return Plan(
            tasks=self._order.tasks,
            tile=self._tile,
            needs=needs,
            licences=licences,
            allowed=tuple(host.node for host in hosts),
            excluded=tuple(host.node for host in self._hosts if host.node.name not in names),
            picked=picked,
        )

    def _reserved(self, usages: Sequence[Usage], notes: list[str]) -> tuple[tuple[Need, ...], dict[str, float]]:
        tasks, manager = self._order.tasks, self._manager
        seats = {each.name: each.total for each in manager.snapshot.licences}
        reservable = {MEMORY, *(gres.name for host in self._hosts for gres in host.node.gres)}
        per_task, per_host, licences = defaultdict[str, float](float), defaultdict[str, float](float), Counter[str]()
        for usage in usages:
            name = usage.resource.name
            name = GPU if name in GPU_NAMES and name not in reservable else name
            if usage.duration_s is not None or usage.decays:
                notes.append(f"duration and decay are not honoured: {name} is reserved until the job ends")
            if not usage.amount:
                continue
            if name in seats:
                licences[name] += ceil(usage.amount * self._shares(usage))
                if licences[name] > seats[name]:
                    raise NoHostError(f"it needs {licences[name]} of {name}, and {manager.title} has {seats[name]}")
            elif name in LOAD_INDICES and name not in reservable:
                notes.append(f"rusage[{name}={usage.amount:g}] is not honoured: {manager.title} cannot reserve {name}")
            elif name not in reservable:
                problem = f"{manager.title} does not count {name}, so it cannot be reserved for a job"
                raise RequirementError(self._requirement.text, usage.resource.at, problem)
            elif usage.per == "host" or (usage.per == "job" and self._tile == tasks):
                per_host[name] += usage.amount
            elif usage.per == "job" and name != MEMORY and usage.amount % tasks:
                problem = f"{usage.amount:g} cannot be shared among {tasks} tasks; use /host, or span[hosts=1]"
                raise RequirementError(self._requirement.text, usage.resource.at, problem)
            else:
                per_task[name] += usage.amount / (tasks if usage.per == "job" else 1)
        names = dict.fromkeys((*per_task, *per_host))
        return tuple(Need(name, per_task[name], per_host[name]) for name in names), dict(licences)

    def _shares(self, usage: Usage) -> int:
        tasks = self._order.tasks
        if usage.per == "host":
            return ceil(tasks / Plan(tasks=tasks, tile=self._tile).tile_for(Need(usage.resource.name)))
        return 1 if usage.per == "job" else tasks

    def _obstacles(self, host: Host, needs: Iterable[Need]) -> list[str]:
        """What the manager holds against a host itself. Being closed or off is none: it may only be asleep."""
        least, asked = self._tile or 1, (self._order.queue or "").split(",")
        # A queue with no hosts of its own sends jobs on to others.
        queues = [each for each in self._manager.snapshot.partitions if each.name in asked and each.nodes]
        if len(queues) == len(asked) and not set(asked) & set(host.node.partitions):
            return [f"the queue {self._order.queue}"]
        reasons = [f"rusage[{need.name}]" for need in needs if self._room(host, [need]) < min(least, _cpus(host))]
        return reasons + ([f"a need for {least} CPUs on a host"] if _cpus(host) < least else [])

    def _room(self, host: Host, needs: Iterable[Need]) -> int:
        """How many tasks it could hold if it were empty."""
        room = _cpus(host)
        for need in needs:
            is_counted = need.name == MEMORY or any(gres.name == need.name for gres in host.node.gres)
            have = host.facts.get(need.name) if is_counted else 0
            if isinstance(have, int | float):
                spare = have - need.per_host
                room = min(room, 0 if spare < 0 else int(spare / need.per_task + 1e-9) if need.per_task else room)
        return room

    def _free(self, host: Host, needs: Sequence[Need]) -> int:
        if self._obstacles(host, needs) or (host.node.closed and not host.node.ours):
            return 0
        return max(0, min(self._room(host, needs), _cpus(host) - host.node.used_cpus))

    def _pick(self, hosts: Iterable[Host], needs: Sequence[Need]) -> dict[str, int]:
        """Nothing, if they are too few. First come those with room now, and of them those that are awake."""

        def rank(host: Host) -> tuple[bool, bool, bool, int]:
            node, free = host.node, self._free(host, needs)
            is_away = node.closed or not node.responding
            return is_away and not node.ours, free < (self._tile or 1), is_away, -free

        picked, left = {}, self._order.tasks
        for host in sorted((each for each in hosts if not self._obstacles(each, needs)), key=rank):
            if left:
                picked[host.node.name] = min(left, self._tile or self._room(host, needs))
                left -= picked[host.node.name]
        return {} if left else picked

    def _shortfall(self, ruled_out: dict[str, list[str]], needs: Sequence[Need]) -> str:
        count, out = len(self._hosts), {name for names in ruled_out.values() for name in names}
        if left := [host for host in self._hosts if host.node.name not in out]:
            room = sum(self._tile or self._room(host, needs) for host in left)
            head = f"it has {self._order.tasks} tasks, and the {len(left)} of {count} hosts that will do hold {room}"
            if room >= self._order.tasks:
                head = f"no hosts that are the same hold its {self._order.tasks} tasks"
        else:
            head = f"none of {self._manager.title}'s {count} hosts will do"
        ordered = sorted(ruled_out.items(), key=lambda item: -len(item[1]))
        told = "; ".join(f"{reason} rules out {counted(names)}" for reason, names in ordered)
        return f"{head}: {told}" if told else head

    def _unhonoured(self, hosts: Sequence[Host]) -> list[str]:
        requirement, notes = self._requirement, []
        for term in requirement.select:
            unsure = [host.node.name for host in hosts if holds(term.expression, host.facts, self._local) is None]
            if unsure and any(each.name in _MEASURED for each in names_in(term.expression)):
                notes.append(f"{term.text} is not honoured: only a measurement at the job's start could tell")
            elif unsure:
                notes.append(f"{term.text} is not honoured on hosts for which it is not known: {counted(unsure)}")
        unknown = (each.name for each in requirement.same if hosts[0].facts.get(each.name, 0) is None)
        notes += [f"same[{name}] is not honoured: the hosts' {name} is not known" for name in unknown]
        if requirement.order:
            notes.append(f"order is not honoured: {self._manager.title} chooses among the hosts")
        return notes + [f"{text} is not honoured: only LSF knows it" for text in _LSF_ALONE.findall(requirement.text)]


def _cpus(host: Host) -> int:
    return host.node.cpus - host.node.reserved_cpus
