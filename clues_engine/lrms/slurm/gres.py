"""Lists of generic resources, trackable resources (TRES) and licences, in the spellings of every version."""

import re
from functools import lru_cache

from clues_engine.lrms.slurm.values import number, scaled, word
from clues_engine.model.job import Gres, Licences

_REMARK = re.compile(r"\([^()]*\)")  # (S:0-1), (IDX:0,2), and (null) in place of a type
_PREFIX = re.compile(r"gres[:/]")
_NOT_GRES = frozenset({"", "cpu", "mem", "node", "billing", "energy", "none", "N"})
_SHARED = "no_consume"


def _items(text: str) -> list[list[str]]:
    items = re.split("[,;]", _REMARK.sub("", word(text)))
    return [re.split("[:=]", item[5:] if _PREFIX.match(item) else item) for item in items]


@lru_cache(maxsize=4096)
def gres_list(text: str) -> tuple[Gres, ...]:
    """Read ``gpu``, ``gres:gpu:2``, ``gres/gpu:a100=2``, ``gpu:a100:2(S:0)``. Whatever is not a GRES is left out."""
    counts: dict[tuple[str, str | None], int] = {}
    for name, *rest in _items(text):
        if name in _NOT_GRES or "/" in name:
            continue
        count = scaled(rest[-1]) if rest else None
        types = [part for part in (rest if count is None else rest[:-1]) if part and part != _SHARED]
        key = (name, types[0] if types else None)
        counts[key] = counts.get(key, 0) + (1 if count is None else count)
    return tuple(Gres(name, kind, count) for (name, kind), count in counts.items() if count)


@lru_cache(maxsize=256)
def shared_gres(text: str) -> frozenset[str]:
    return frozenset(name for name, *rest in _items(text) if _SHARED in rest)


def tres_counts(text: str) -> dict[str, str]:
    return dict(item.partition("=")[::2] for item in text.split(","))


def gres_in_tres(text: str) -> tuple[Gres, ...]:
    """In a TRES list the untyped count includes the typed ones. Here it is only what is left over."""
    if "gres/" not in text:
        return ()
    listed = gres_list(",".join(item for item in text.split(",") if item.startswith("gres/")))
    found = [gres for gres in listed if gres.type]
    for total in listed:
        left = total.count - sum(gres.count for gres in found if gres.name == total.name)
        if not total.type and left > 0:
            found.append(Gres(total.name, None, left))
    return tuple(found)


def licence_list(text: str) -> Licences:
    counts: dict[str, int] = {}
    for item in filter(None, re.split("[,;]", _REMARK.sub("", word(text)))):
        name, *rest = re.split("[:=*]", item)
        counts[name] = counts.get(name, 0) + (number(rest[0]) if rest else 1)
    return tuple(counts.items())


def licence_choices(text: str) -> tuple[Licences, ...]:
    return tuple(choice for part in text.split("|") if (choice := licence_list(part)))
