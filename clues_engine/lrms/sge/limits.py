"""What limits jobs across the cell, each as a licence: global consumables, resource quotas and the like."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from clues_engine.lrms.sge.config import Config
from clues_engine.lrms.sge.matching import UNKNOWN_PROJECT
from clues_engine.lrms.sge.patterns import matcher
from clues_engine.lrms.sge.resources import PLENTY, Catalogue
from clues_engine.lrms.sge.values import number
from clues_engine.model.cluster import Licence
from clues_engine.model.job import Licences

_FILTER = re.compile(r"\b(users|projects|pes|queues|hosts)\s+(\{[^}]*\}|(?:[^\s,]+,\s*)*\S+)")


class Use(NamedTuple):
    """A job, or a task, as the limits see it."""

    user: str
    project: str
    environments: tuple[str, ...]  # any one of them; "" for a serial job
    queues: tuple[str, ...]  # likewise
    slots: int
    resources: tuple[tuple[str, str], ...]


class Limits:
    def __init__(self, config: Config, catalogue: Catalogue, free: Mapping[str, int], all_slots: int) -> None:
        """``free`` is what is left of each global consumable."""
        self._config, self._catalogue, self._free, self._all_slots = config, catalogue, free, all_slots
        self._sets = [[_rule(each) for each in rules] for rules in config.quotas]
        self._totals: dict[str, int] = {}
        self._used: Counter[str] = Counter()
        self._known: dict[Use, Licences] = {}

    def licences(self) -> tuple[Licence, ...]:
        totals = self._totals | {name: free + self._used[name] for name, free in self._free.items()}
        return tuple(Licence(name=name, total=total, used=self._used[name]) for name, total in totals.items())

    def charge(self, use: Use) -> None:
        for name, amount in self.of(use):
            self._used[name] += amount

    def of(self, use: Use) -> Licences:
        if (known := self._known.get(use)) is None:
            known = self._known[use] = tuple(self._work_out(use).items())
        return known

    def _work_out(self, use: Use) -> dict[str, int]:
        catalogue, config = self._catalogue, self._config
        amounts = {
            name: amount * (use.slots if catalogue.consumed[name] == "YES" else 1)
            for name, amount in catalogue.amounts(use.resources).items()
        }
        needs = {name: amount for name, amount in amounts.items() if name in self._free}
        amounts["slots"] = use.slots

        def limit(name: str, total: int, amount: int) -> None:
            self._totals[name], needs[name] = total, amount

        if most := config.limit("maxujobs"):
            limit(f"jobs of {use.user}", most, 1)
        if len(use.environments) == 1 and (environment := config.environments.get(use.environments[0])):
            slots = number(environment.get("slots", ""))
            if slots is not None and slots < self._all_slots:
                limit(f"slots of {use.environments[0]}", int(slots), use.slots)
        for place, rules in enumerate(self._sets, 1):
            whose, ceilings = self._first_rule(rules, use)
            for name, ceiling in ceilings.items():
                if name in amounts:
                    total = int(min(ceiling, PLENTY)) if name == "slots" else catalogue.counted(name, ceiling)
                    limit(f"{name} in quota {place}/{whose}", total, amounts[name])
        return needs

    def _first_rule(self, rules: Sequence["_Rule"], use: Use) -> tuple[str, Mapping[str, float]]:
        """Only a set's first matching rule counts. Where that depends on where the job lands, none does."""
        values = {"users": (use.user,), "projects": (use.project,), "pes": use.environments, "queues": use.queues}
        for place, (filters, ceilings) in enumerate(rules, 1):
            verdicts = [self._passes(kind, scope, values.get(kind, ())) for kind, scope in filters.items()]
            if False in verdicts:
                continue
            apart = [values.get(kind, ()) for kind, scope in filters.items() if scope.startswith("{")]
            if None in verdicts or any(len(each) != 1 for each in apart):
                break
            return " ".join([str(place), *(each[0] for each in apart)]), ceilings
        return "", {}

    def _passes(self, kind: str, scope: str, values: Sequence[str]) -> bool | None:
        if kind in ("hosts", "queues", "users") and scope == "*":
            return True
        verdicts = {self._covers(kind, re.findall(r"[^\s,{}]+", scope), value) for value in values}
        return verdicts.pop() if len(verdicts) == 1 else None

    def _covers(self, kind: str, items: Sequence[str], value: str) -> bool | None:
        if kind == "projects" and value == UNKNOWN_PROJECT:
            return None

        def holds(item: str) -> bool | None:
            if kind == "users" and item.startswith("@"):
                return self._config.is_member(value, item[1:])
            return bool(value) and matcher(item)(value)

        barred = [holds(item[1:]) for item in items if item.startswith("!")]
        named = [holds(item) for item in items if not item.startswith("!")] or [True]
        if True in barred or not (True in named or None in named):
            return False
        return True if True in named and None not in barred else None


_Rule = tuple[dict[str, str], dict[str, float]]


def _rule(text: str) -> _Rule:
    filters, _, ceilings = f" {text}".rpartition(" to ")
    pairs = (each.strip().partition("=") for each in ceilings.split(","))
    numbers = {name: ceiling for name, _, value in pairs if (ceiling := number(value)) is not None and ceiling >= 0}
    return dict(_FILTER.findall(re.sub(r"^\s*name\s+\S+", "", filters))), numbers
