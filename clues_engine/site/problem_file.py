"""The JSON file that `clues checkpoint plan` reads."""

import re
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from clues_engine.checkpoint.problem import Bandwidth, Image
from clues_engine.model.errors import InputError
from clues_engine.model.text import encoding_of

_MOST = 1e15
_Amount = Annotated[float, Meta(ge=0, le=_MOST)]
_Rate = Annotated[float, Meta(ge=1e-6, le=_MOST)]
_MAX_JOBS = 100_000


class _Job(Struct):
    id: str | int
    size_mb: _Amount
    unsaved_cpu_s: _Amount
    host: str | None = None


class _Problem(Struct):
    deadline_s: _Amount
    aggregate_mb_s: Annotated[tuple[_Rate, ...], Meta(min_length=1)]
    jobs: Annotated[list[_Job], Meta(max_length=_MAX_JOBS)]
    size_factors: tuple[tuple[_Amount, _Rate], ...] = ()
    link_mb_s: dict[str, _Rate] = {}


def read_problem(path: Path) -> tuple[list[Image], Bandwidth, float]:
    data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    try:
        data = data.decode(encoding_of(data)).encode()
        problem = msgspec.json.decode(data, type=_Problem)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}; a problem has deadline_s, aggregate_mb_s and jobs") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        place = re.search(r"\(byte (\d+)\)", str(error))
        line = f", line {data.count(10, 0, int(place[1])) + 1}" if place else ""
        raise InputError(f"{path}{line} is not JSON: {error}") from None
    jobs = [
        Image(id=str(each.id), size_mb=each.size_mb, unsaved_cpu_s=each.unsaved_cpu_s, host=each.host or "")
        for each in problem.jobs
    ]
    if twice := [name for name, count in Counter(each.id for each in jobs).items() if count > 1]:
        raise InputError(f"{path}: two jobs have the id {twice[0]!r}; give each its own")
    factors = tuple(sorted(problem.size_factors))
    bandwidth = Bandwidth(aggregate_mb_s=problem.aggregate_mb_s, size_factors=factors, link_mb_s=problem.link_mb_s)
    return jobs, bandwidth, problem.deadline_s
