"""Parsers for shares, sizes and rates. Each raises ValueError with the remedy."""

import math
import re
from contextlib import suppress

NUMBER = r"(\d{1,12}(?:\.\d*)?|\.\d+)"
_MB = {"": 1, "k": 1e-3, "m": 1, "g": 1e3, "t": 1e6}


def share(value: object) -> float:
    """A bare number above 1 is more likely a percentage that lost its sign."""
    found = re.fullmatch(rf"{NUMBER}\s*(%?)", str(value).strip())
    if not found or (not found[2] and float(found[1]) > 1):
        raise ValueError("write a percentage such as 5%, or a share from 0 to 1")
    return float(found[1]) / (100 if found[2] else 1)


def margin(value: object) -> float:
    with suppress(ValueError):
        if (part := share(value)) < 1:
            return part
    raise ValueError("write a share below 100%, such as 15%")


def megabytes(value: object) -> float:
    if not (found := re.fullmatch(rf"{NUMBER} ?([kmgt]?)b?", str(value).strip().lower())):
        raise ValueError("write a size such as 500M or 12G")
    return float(found[1]) * _MB[found[2]]


def rate(value: object) -> float:
    """In MB/s. Links are sold in bits and disks in bytes, so a unit that could be either is refused."""
    found = re.fullmatch(rf"{NUMBER} ?(?:([kKMG])(B|bit)(?:/s)?|([kKMG])(b)ps)?", str(value).strip())
    mb_s = found and float(found[1]) * _MB[(found[2] or found[4] or "").lower()] / (
        1 if found[3] == "B" or not (found[3] or found[5]) else 8
    )
    if not mb_s or not math.isfinite(mb_s):
        raise ValueError("write a rate above zero, such as 110MB/s or 1Gbit/s; a bare number is MB/s")
    return mb_s
