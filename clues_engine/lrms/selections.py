"""Working out which nodes meet a requirement, without asking every node about every job."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Generic, TypeVar

from clues_engine.model.job import FeatureChoice

Value = TypeVar("Value", bound=Hashable)


class Selections(Generic[Value]):
    def __init__(self, attributes: Mapping[str, Mapping[str, Value]]) -> None:
        """``attributes`` has, for each node, all that a requirement may ask about."""
        self.found: dict[str, tuple[str, ...]] = {}  # for Snapshot.selections
        self._attributes = attributes
        self._kinds: dict[frozenset[str], list[tuple[dict[str, Value], list[str]]]] = {}
        self._sets: dict[tuple[frozenset[str], tuple[bool, ...]], tuple[str, ...]] = {}

    def require(
        self, label: str, keys: Collection[str], test: Callable[[Mapping[str, Value]], bool]
    ) -> tuple[FeatureChoice, ...]:
        """The value of ``Request.features`` for the nodes that pass ``test``, which is shown only ``keys``.

        ``label`` is the requirement in the manager's words. Equal labels must mean equal tests.
        """
        label = f"({label})"  # so that it is no feature's name, and no operator
        if label not in self.found:
            asked = frozenset(keys)
            kinds = self._kinds_by(asked)
            verdicts = tuple(test(values) for values, _ in kinds)
            if (asked, verdicts) not in self._sets:
                passing = (names for (_, names), passed in zip(kinds, verdicts, strict=True) if passed)
                self._sets[asked, verdicts] = tuple(name for names in passing for name in names)
            self.found[label] = self._sets[asked, verdicts]
        return (FeatureChoice(every=(label,)),)

    def _kinds_by(self, keys: frozenset[str]) -> list[tuple[dict[str, Value], list[str]]]:
        if keys not in self._kinds:
            alike = defaultdict(list)
            for name, values in self._attributes.items():
                alike[tuple((key, values[key]) for key in keys if key in values)].append(name)
            self._kinds[keys] = [(dict(values), names) for values, names in alike.items()]
        return self._kinds[keys]
