"""Quantities, and what a pod takes of its node, as the scheduler adds it up."""

import re
from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from math import ceil

from clues_engine.lrms.kubernetes.objects import Amounts, Resources, Spec
from clues_engine.model.job import Gres

CPU, MEMORY, PODS = "cpu", "memory", "pods"
MIB = 1 << 20

_QUANTITY = re.compile(r"\+?(\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE]([+-]?\d{1,2})|([KMGTPE]i|[numkMGTPE])?)", re.A)
_FACTORS = {unit: Fraction(1000) ** power for power, unit in enumerate([*"num", None, *"kMGTPE"], -3)}
_FACTORS |= {f"{unit}i": Fraction(1024**power) for power, unit in enumerate("KMGTPE", 1)}


@lru_cache(maxsize=4096)
def _amount(name: str, text: str | float) -> int:
    if not (found := _QUANTITY.fullmatch(str(text))):
        raise ValueError(f"has {str(text)[:40]!r} of {name[:60]}, which is no quantity")
    value = Fraction(found[1]) * _FACTORS[found[3]] * Fraction(10) ** int(found[2] or 0)
    return ceil(value * 1000 if name == CPU else value)


def counted(amounts: Amounts | None) -> dict[str, int]:
    """CPUs in thousandths, and the rest in bytes or pieces. Raises ValueError."""
    return {name: _amount(name, text) for name, text in amounts.items()} if amounts else {}


def _requested(resources: Resources | None) -> dict[str, int]:
    return counted(resources.requests) if resources else {}


def taken_by(pod: Spec) -> Counter[str]:
    """Init containers run one by one beside the sidecars before them; the others run together, beside all sidecars."""
    total: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in pod.init_containers or ():
        if container.restart_policy == "Always":
            total.update(_requested(container.resources))
        else:
            peak |= total + Counter(_requested(container.resources))
    for container in pod.containers or ():
        total.update(_requested(container.resources))
    if peak:
        total |= peak
    for name, amount in _requested(pod.resources).items():
        total[name] = amount
    if pod.overhead:
        total.update(counted(pod.overhead))
    total[PODS] = 1
    return total


def as_gres(amounts: Mapping[str, int], *, offered: bool = False) -> tuple[Gres, ...]:
    """All but memory. What a node offers in bytes is rounded down, and what a pod takes is rounded up."""
    found = []
    for name, amount in sorted(amounts.items()):
        if name == CPU:
            name = "millicpu"
        elif name == "ephemeral-storage" or name.startswith("hugepages-"):
            name, amount = f"{name}-mb", amount // MIB if offered else -(-amount // MIB)
        if amount and name != MEMORY:
            found.append(Gres(name, None, amount))
    return tuple(found)
