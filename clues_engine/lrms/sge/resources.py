"""What each resource is, by the cell's definitions or else by what the listings show of it."""

from collections.abc import Iterable, Mapping
from math import ceil, floor, inf

from clues_engine.lrms.sge.config import Complex, Config
from clues_engine.lrms.sge.patterns import matcher
from clues_engine.lrms.sge.records import Host
from clues_engine.lrms.sge.values import MB, at_most, is_size, number

# The value of a load that changes, and so says nothing of what a host could offer once it is up and empty.
ANY = ""
PLENTY = 10**9

_EQUAL = {"num_proc", "seq_no", "rerun"}
_TEXTS = {"STRING", "RESTRING", "CSTRING", "HOST"}
_STEPS = {"MEMORY": MB, "DOUBLE": 0.001}
_SLACK = 1e-6


class Catalogue:
    def __init__(self, config: Config, hosts: Iterable[Host]) -> None:
        self._known = dict(config.complexes)
        for host in () if config.complexes else hosts:
            for resources in (host.resources, *(each.resources for each in host.instances.values())):
                for name, (origin, value) in resources.items():
                    if origin.endswith("c") and (name not in self._known or is_size(value)):
                        self._known[name] = Complex("MEMORY" if is_size(value) else "INT", "<=", consumed="YES")
        self._known.pop("slots", None)
        self.forced = frozenset(name for name, each in self._known.items() if each.is_forced)
        self.exclusive = frozenset(name for name, each in self._known.items() if each.relation == "EXCL")
        self.consumed = {
            name: each.consumed
            for name, each in self._known.items()
            if each.consumed != "NO" and name not in self.exclusive
        }
        self._defaults = {name: self._known[name].default for name in self.consumed}
        self._defaults = {name: value for name, value in self._defaults.items() if number(value)}

    def amounts(self, asked: Iterable[tuple[str, str]]) -> dict[str, int]:
        """The consumables of a request, with those that every job is charged by default."""
        values = {name: number(value) for name, value in (*self._defaults.items(), *asked) if name in self.consumed}
        return {name: self.counted(name, value, up=True) for name, value in values.items() if value and value > 0}

    def counted(self, name: str, value: float, *, up: bool = False) -> int:
        """In whole units: megabytes of memory, and thousandths of what comes in fractions."""
        units = min(value / _STEPS.get(self._known[name].type, 1), PLENTY)
        return max(0, ceil(units - _SLACK) if up else floor(units + _SLACK)) if units > -inf else 0

    def is_exclusive(self, asked: Iterable[tuple[str, str]]) -> bool:
        return any(name in self.exclusive and number(value) for name, value in asked)

    def satisfies(self, name: str, asked: str, offered: str) -> bool:
        if offered == ANY or name in self.exclusive:
            return True
        known, wanted = self._known.get(name), number(asked)
        if (known and known.type in _TEXTS) or wanted is None or (value := number(offered)) is None:
            if known and known.type in ("CSTRING", "HOST"):
                asked, offered = asked.lower(), offered.lower()
            return matcher(asked)(offered) != bool(known and known.relation == "!=")
        verdicts: Mapping[str, bool] = {
            "==": wanted == value,
            "!=": wanted != value,
            "<": wanted < value,
            ">": wanted > value,
            "<=": wanted <= (at_most(offered) or 0),
            ">=": wanted >= value,
        }
        return verdicts.get(known.relation if known else "==" if name in _EQUAL else "<=", True)
