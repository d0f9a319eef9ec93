"""Which machines a job and a slot would accept each other on, without asking every slot about every job.

Requirements are split into clauses. Each is tried once for each different set of the values that it depends on.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from clues_engine.lrms.htcondor.ads import Ad, Expr
from clues_engine.lrms.htcondor.evaluation import may_hold
from clues_engine.lrms.htcondor.machines import Machine, resources_of
from clues_engine.lrms.htcondor.syntax import Tree, clauses, parse, references
from clues_engine.model.job import FeatureChoice

_START = "TARGET.Start ?: true"
_MAX_LABEL = 200
_MANY = 32


class _Kind(NamedTuple):
    """Slots that a clause cannot tell apart: their places, or a set of bits if they are many."""

    slot: Ad
    few: list[int]
    many: int


def _mentioned(ads: Iterable[Ad]) -> set[str]:
    texts = {value.text for ad in ads for value in ad.values() if isinstance(value, Expr)}
    return {name for text in texts for _, name in references(text)}


def _fit(resource: str) -> str:
    """A slot that does not mention a resource has none, except for disk."""
    has = "TARGET.Disk" if resource == "disk" else f"(TARGET.{resource} ?: 0)"
    return f"(MY.Request{resource} > {has}) =!= true"


def _as_set(places: Iterable[int], size: int) -> int:
    bits = bytearray(size // 8 + 1)
    for place in places:
        bits[place >> 3] |= 1 << (place & 7)
    return int.from_bytes(bits, "little")


def _values(ad: Ad, names: Sequence[str]) -> tuple[object, ...]:
    # With its type, as 1, 1.0 and true are not identical.
    return tuple([(value := ad.get(name), type(value)) for name in names])


class Matching:
    def __init__(self, machines: Sequence[Machine], waiting: Sequence[Ad]) -> None:
        self.selections: dict[str, tuple[str, ...]] = {}
        self._owners = [machine.name for machine in machines for _ in machine.empty_slots]
        self._slots = [slot for machine in machines for slot in machine.empty_slots]
        self.resources = sorted({name for slot in self._slots for name in resources_of(slot)} - {"swap"} | {"gpus"})
        self._fits = {f"request{name}": _fit(name) for name in self.resources}
        self._formulas: dict[str, set[str]] = defaultdict(set)
        for slot in self._slots if waiting else ():
            for name, value in slot.items():
                if isinstance(value, Expr):
                    self._formulas[name].add(value.text)
        in_slots = {name for texts in self._formulas.values() for text in texts for _, name in references(text)}
        self._telling = {"requirements", *self._fits, *in_slots, *_mentioned(waiting)}
        self._by_job: dict[Hashable, tuple[FeatureChoice, ...]] = {}
        self._by_clause: dict[Hashable, int] = {}
        self._by_set: dict[int, tuple[FeatureChoice, ...]] = {}
        self._kinds: dict[tuple[str, ...], list[_Kind]] = {}
        self._named: dict[str, dict[str, list[int]] | None] = {}

    def features(self, job: Ad, at: float) -> tuple[FeatureChoice, ...]:
        key = (at, *[(name, value, type(value)) for name, value in job.items() if name in self._telling])
        if key not in self._by_job:
            wanted = job.get("requirements", True)
            text = wanted.text if isinstance(wanted, Expr) else "MY.Requirements ?: true"
            slots = (1 << len(self._slots)) - 1
            for clause in (*(fit for name, fit in self._fits.items() if name in job), *clauses(text), _START):
                slots = slots and slots & self._passing(clause, job, at)
            if slots not in self._by_set:
                label = f"({len(self._by_set) + 1}: {text[:_MAX_LABEL]})"
                self.selections[label] = self._machines_of(slots)
                self._by_set[slots] = (FeatureChoice(every=(label,)),)
            self._by_job[key] = self._by_set[slots]
        return self._by_job[key]

    def _machines_of(self, slots: int) -> tuple[str, ...]:
        bits, names = f"{slots:b}"[::-1], {}
        place = bits.find("1")
        while place >= 0:
            names[self._owners[place]] = True
            place = bits.find("1", place + 1)
        return tuple(names)

    def _passing(self, clause: str, job: Ad, at: float) -> int:
        names = self._depends_on(clause, job)
        if (key := (clause, at, names, _values(job, names))) not in self._by_clause:
            places, common = self._looked_up(clause, job), 0
            if places is None:
                passed = [kind for kind in self._kinds_by(names) if may_hold(clause, job, kind.slot, at)]
                places, common = [place for kind in passed for place in kind.few], sum(kind.many for kind in passed)
            self._by_clause[key] = common | _as_set(places, len(self._slots))
        return self._by_clause[key]

    def _looked_up(self, clause: str, job: Ad) -> list[int] | None:
        """Every job may name another host, as in `Machine == "n1"`."""
        match parse(clause):
            case Tree("chain", ("==",), (Tree("name" | "target", name), Tree("value", str(text)))) if name not in job:
                if name not in self._named:
                    self._named[name] = None if name in self._formulas else self._index(name)
                return None if (index := self._named[name]) is None else index.get(text.lower(), [])
        return None

    def _index(self, name: str) -> dict[str, list[int]]:
        index = defaultdict(list)
        for place, slot in enumerate(self._slots):
            if isinstance(value := slot.get(name), str):
                index[value.lower()].append(place)
        return index

    def _depends_on(self, clause: str, job: Ad) -> tuple[str, ...]:
        found, texts = set[str](), [clause]
        while texts:
            for _, name in references(texts.pop()):
                if name not in found:
                    found.add(name)
                    texts += self._formulas.get(name, ())
                    texts += [value.text] if isinstance(value := job.get(name), Expr) else []
        return tuple(sorted(found))

    def _kinds_by(self, names: tuple[str, ...]) -> list[_Kind]:
        if names not in self._kinds:
            alike = defaultdict(list)
            for place, slot in enumerate(self._slots):
                alike[_values(slot, names)].append(place)
            self._kinds[names] = [
                _Kind(self._slots[places[0]], [], _as_set(places, len(self._slots)))
                if len(places) >= _MANY
                else _Kind(self._slots[places[0]], places, 0)
                for places in alike.values()
            ]
        return self._kinds[names]
