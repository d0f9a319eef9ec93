"""What the Python API returns. These names are public."""

from collections.abc import Mapping
from dataclasses import dataclass

from clues_engine.model.errors import CluesError


@dataclass(frozen=True, kw_only=True)
class HostInfo:
    """A row of `clues hosts`. Sizes are MB, and None is not known."""

    name: str
    type: str | None
    model: str | None
    cpuf: float
    ncpus: int | None
    ndisks: int | None
    maxmem: int | None
    maxswp: int | None
    maxtmp: int | None
    server: bool
    cluster: str
    resources: Mapping[str, float | str]
    limits: Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class HostLoad:
    """A row of `clues load`."""

    name: str
    status: str  # ok, busy or unavail
    why: str | None  # it takes no run
    idle: bool
    age_s: float | None  # of the reading
    ncpus: int | None
    cpuf: float
    cluster: str
    indices: Mapping[str, float | None]
    beyond_limits: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Licence:
    name: str
    total: float
    used: float


@dataclass(frozen=True, kw_only=True)
class Discovery:
    probed: tuple[str, ...]
    idle: tuple[str, ...]  # of those
    matrix: tuple[HostLoad, ...]  # every host that has a reading
    published: bool  # for the site's other users


@dataclass(frozen=True, kw_only=True)
class Finished:
    host: str
    returncode: int | None  # negative for a signal, and None if the host was lost
    note: str = ""  # how it was lost, or why it was ended
    stdout: bytes | None = None  # where they were captured
    stderr: bytes | None = None


class HostLostError(CluesError):
    """The command began, or may have, and its host was lost. It is not run again."""

    exit_code = 255

    def __init__(self, finished: Finished) -> None:
        super().__init__(
            f"{finished.host} was lost while the command ran ({finished.note}); "
            "it may have done any part of its work, and was not run again"
        )
        self.finished = finished
