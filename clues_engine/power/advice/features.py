"""A value for Prefer that picks out a class. Slurm tries it in place of the job's constraint, so it holds that too."""

import re
from collections.abc import Sequence

from clues_engine.model.cluster import Node
from clues_engine.power.capacity import Capacity

_NAME = r"[\w.:-]+"
_ALL_OF, _ANY_OF = (re.compile(rf"{_NAME}(?:{sign}{_NAME})*", re.ASCII) for sign in ("[&,]", r"\|"))
_MOST_ALTERNATIVES = 16


def telling(capacity: Capacity, members: Sequence[Node], ours: int, others: int) -> str | None:
    """A test that the nodes in ``ours`` pass and those in ``others`` fail. ``members`` includes the first."""
    names = sorted(name for name in {name for node in members for name in node.features} if _is_name(name))
    having = {name: capacity.passing((name,)) for name in names}
    common, chosen, left = [name for name in names if not ours & ~having[name]], [], others
    while left and common:
        name = min(common, key=lambda each: (having[each] & left).bit_count())
        common.remove(name)
        chosen.append(name)
        left &= having[name]
    if not left:
        return "&".join(chosen)
    own = [name for name in names if having[name] & ours and not having[name] & others]
    chosen, left = [], ours
    for name in sorted(own, key=lambda each: -(having[each] & ours).bit_count()):
        if having[name] & left:
            chosen.append(name)
            left &= ~having[name]
    return None if left or len(chosen) > _MOST_ALTERNATIVES else f"({'|'.join(chosen)})"


def _is_name(text: str) -> bool:
    return bool(re.fullmatch(_NAME, text, re.ASCII))


def within(constraint: str, test: str) -> str | None:
    """None for counts, brackets and mixed operators, which releases of Slurm read in different ways."""
    if not constraint:
        return test
    if _ALL_OF.fullmatch(constraint):
        return f"{constraint.replace(',', '&')}&{test}"
    return f"({constraint})&{test}" if _ANY_OF.fullmatch(constraint) else None
