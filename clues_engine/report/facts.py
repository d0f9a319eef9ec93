"""What a report is made from, whether passes recorded it or a replay did."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from clues_engine.model.ledger import PERIOD_S, Delay
from clues_engine.model.watts import PowerModel
from clues_engine.store.ledger import Meter

Array = NDArray[np.float64]

LONGEST_DELAYS = 20


class Series(Struct, frozen=True, kw_only=True):
    """Over time, the nodes of one pool that have the same power figures."""

    pool: str
    power: PowerModel
    at: Array  # the start of each period
    amounts: Mapping[str, Array]  # by their names in a ``Use``


class Points(Struct, frozen=True):
    at: Array
    values: Array


class NodeRow(Struct, frozen=True, kw_only=True):
    """The fields are JSON keys and CSV columns."""

    node: str
    boots: int
    failed_boots: int = 0
    failed_stops: int = 0
    last_failure_at: float | None = None
    last_failure: str | None = None


class Facts(Struct, frozen=True, kw_only=True):
    start: float
    end: float
    period_s: int = PERIOD_S
    series: Sequence[Series] = ()
    meters: Mapping[tuple[str, str], Meter] = {}  # by pool and state
    delays: Mapping[str, Points] = {}  # by pool, a point for each job that waited for a boot
    longest_delays: Sequence[Delay] = ()
    events: Mapping[str, Points] = {}  # counts, by their names in a ``NodeRow``
    nodes: Sequence[NodeRow] = ()
    notes: Sequence[str] = ()
    replay: dict[str, Any] | None = None  # as `clues replay --json` gives it
