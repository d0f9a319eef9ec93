"""One machine from a host and its queue instances: its state, whose it is, and what it offers."""

from collections import Counter
from collections.abc import Mapping
from math import inf

from clues_engine.lrms.pieces import gres_of
from clues_engine.lrms.sge.config import Config, words
from clues_engine.lrms.sge.memos import Memo
from clues_engine.lrms.sge.records import Host, Instance
from clues_engine.lrms.sge.resources import ANY, PLENTY, Catalogue
from clues_engine.lrms.sge.values import MB, at_most, number
from clues_engine.model.cluster import Condition, Node

DISABLED, ORPHANED = "d", "o"
SLOTS = "slots"
ACCESS = ("pe_list", "qtype", "user_lists", "xuser_lists", "projects", "xprojects")

_LETTERS = frozenset("uaACsSdDEcoP")
_SHUT = frozenset("dso")  # by someone's hand
_BROKEN = frozenset("Ec")
_OFF_HOURS = frozenset("CD")
_STEADY = frozenset({"num_proc", "mem_total", "swap_total", "virtual_total", "m_socket", "m_core", "m_thread"})
_STEADY |= {"m_mem_total"}
_WHEN_EMPTY = {f"{kind}_free": f"{kind}_total" for kind in ("mem", "swap", "virtual", "m_mem")}
_LIMITS = [f"{kind}_{name}" for name in ("rt", "cpu", "fsize", "data", "stack", "core", "rss", "vmem") for kind in "sh"]


class Machine:
    def __init__(
        self, name: str, host: Host, memo: Memo, held: Mapping[str, int], config: Config, catalogue: Catalogue
    ) -> None:
        """``held`` is what its jobs have of each consumable, slots included."""
        self.name, self.host, self._held, self._catalogue = name, host, held, catalogue
        instances = host.instances
        self.busy = host.has_jobs or bool(held) or any(each.used for each in instances.values())
        self.responding = (
            not any("u" in each.letters for each in instances.values()) if instances else host.has_load is not False
        )
        self._free = self._free_consumables()
        ours = tuple(queue for queue in memo.disabled if queue in instances and DISABLED in instances[queue].letters)
        reported = self._reported() if self.responding else memo.reported | self._reported()
        totals = {key: self._total(key, memo.totals.get(key)) for key in self._free}
        self.memo = Memo(ours, memo.reason if ours else "", memo.closed_at if ours else None, reported, totals)
        fixed = {key: value for key, (origin, value) in host.resources.items() if origin[1:] == "f"}
        own = {key: reported[total] for key, total in _WHEN_EMPTY.items() if total in reported}
        own = reported | own | fixed | dict.fromkeys(self._free, ANY)
        own |= {key: ANY for key in catalogue.exclusive if key in host.resources}
        # By queue. A host that is listed without its queues has the one that is named "".
        self._of_queues = {queue: self._of_queue(queue, each, config) for queue, each in instances.items()}
        self.offers = (
            {queue: own | values for queue, values in self._of_queues.items() if self._takes_jobs(queue)}
            if instances
            else {"": own}
        )

    def _free_consumables(self) -> dict[str, float]:
        return {
            key: free
            for key, (origin, value) in self.host.resources.items()
            if origin.startswith("h")
            and (origin == "hc" if key == SLOTS else key in self._catalogue.consumed)
            and (free := at_most(value)) is not None
        }

    def _reported(self) -> dict[str, str]:
        loads = {key: value for key, (origin, value) in self.host.resources.items() if origin[1:] in ("l", "L")}
        return {
            key: value if key in _STEADY or (number(value) is None and not key.endswith("_inuse")) else ANY
            for key, value in sorted((self.host.figures | loads).items())
        }

    def _count(self, key: str, value: float) -> int:
        return int(max(-PLENTY, min(value, PLENTY))) if key == SLOTS else self._catalogue.counted(key, value)

    def _total(self, key: str, remembered: float | None) -> float:
        """qhost shows what is left, which is the whole only on an empty host."""
        free, instances = self._count(key, self._free[key]), self.host.instances.values()
        if key == SLOTS:
            return free + sum(each.used for each in instances)
        # A load sensor may report less than the books do.
        is_whole = not self.busy and self.host.resources[key][0] == "hc"
        return free if is_whole else max(free, remembered or free + self._held.get(key, 0))

    def _of_queue(self, queue: str, instance: Instance, config: Config) -> dict[str, str]:
        values = {"qname": queue}
        if queue in config.queues:
            values |= {key: config.setting(queue, key, self.name) for key in ("seq_no", *_LIMITS)}
            values |= {f"/{key}": config.setting(queue, key, self.name) for key in ACCESS}
            pairs = (each.partition("=") for each in words(config.setting(queue, "complex_values", self.name)))
            values |= {key: value for key, _, value in pairs}
        else:
            values |= {key: value if origin == "qf" else ANY for key, (origin, value) in instance.resources.items()}
        # A host's own limit holds in a queue that has none.
        return {key: value for key, value in values.items() if key not in self.host.resources or number(value) != inf}

    def _takes_jobs(self, queue: str) -> bool:
        """Once it is awake, and we have enabled what we disabled."""
        instance = self.host.instances[queue]
        letters = set(instance.letters) - ({DISABLED} if queue in self.memo.disabled else set())
        return instance.slots > 0 and not letters & (_SHUT | _BROKEN | _OFF_HOURS)

    def stock(self) -> dict[str, int]:
        """Each consumable that the host or all of its queues limit."""
        stock = {key: int(total) for key, total in self.memo.totals.items() if key != SLOTS}
        for key in self._catalogue.consumed:
            limits = [number(values[key]) for values in self._of_queues.values() if key in values]
            if key in stock and len(limits) < len(self._of_queues):
                continue
            if limits and (total := sum(inf if each is None else each for each in limits)) < inf:
                stock[key] = min(stock.get(key, PLENTY), self._catalogue.counted(key, total))
        return stock

    def node(self, counted: Mapping[str, object], has_queues: bool, is_taken: bool) -> Node:
        """``counted`` are the consumables that some host limits. ``is_taken``: a job has it to itself."""
        instances, memo = self.host.instances, self.memo
        letters = [set(each.letters) for each in instances.values()]
        processors, slots = self._figure("num_proc"), [each.slots for each in instances.values()]
        # Queues overlap. Without a limit on the host, its processors are the best guess at what they share.
        usable = min(sum(slots), int(memo.totals.get(SLOTS, max(processors, *slots)))) if slots else processors
        used = sum(each.used for each in instances.values()) or self._held.get(SLOTS, 0)
        # An empty host's alarm, as after a boot, soon passes.
        is_overloaded = self.busy and {"a" in each for each in letters if DISABLED not in each} == {True}
        is_shut = has_queues and all(each & _SHUT for each in letters)
        stock = self.stock()
        stock |= {
            key: PLENTY for key in counted if key not in stock and any(key in each for each in self.offers.values())
        }
        in_use = Counter({key: amount for key, amount in self._held.items() if key in stock})
        for key in self._free.keys() - {SLOTS} if self.busy else ():
            in_use[key] = max(in_use[key], int(memo.totals[key]) - self._count(key, self._free[key]))
        return Node(
            name=self.name,
            state=self._state(),
            cpus=max(processors, usable),
            reserved_cpus=max(0, processors - usable),
            memory_mb=self._figure("mem_total") // MB,
            gres=gres_of(stock),
            partitions=tuple(instances),
            units=tuple(f"{queue}@{self.name}" for queue in instances),
            used_cpus=max(used, usable) if is_taken or is_overloaded else used,
            used_gres=gres_of(in_use),
            busy=self.busy,
            closed=is_shut or bool(memo.disabled),
            ours=bool(memo.disabled),
            half_open=bool(memo.disabled) and not all(each & {DISABLED, ORPHANED} for each in letters),
            responding=self.responding,
            condition=_condition(letters),
            reason=memo.reason
            or ("" if not is_shut else "its queues are disabled" if letters else "it is in no queue"),
            reason_at=memo.closed_at,
        )

    def _figure(self, key: str) -> int:
        return int(max(0, min(number(self.memo.reported.get(key, "")) or 0, 1 << 60)))

    def _state(self) -> str:
        states = {queue: each.letters or "ok" for queue, each in self.host.instances.items()}
        if len(set(states.values())) > 1:
            return " ".join(f"{queue}:{letters}" for queue, letters in states.items() if letters != "ok")
        return next(iter(states.values()), "ok" if self.responding else "u")


def _condition(letters: list[set[str]]) -> Condition | None:
    if not all(each <= _LETTERS for each in letters):
        return Condition.UNRECOGNISED
    return Condition.INVALID if letters and all(each & _BROKEN for each in letters) else None
