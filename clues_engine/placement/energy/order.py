"""Whose turn it is."""

from collections.abc import Sequence
from math import inf, log1p

from clues_engine.model.energy import NodeClass

# Sizes, as the time for which a job would keep the whole cluster. Between these, each doubling lets as many more by.
_SMALL_S, _BIG_S = 1, 86400
# Guessed lengths are rough, and big jobs that all fall due together block the rest.
_OF_THE_BOUND = 0.25


def turn(submit_at: float, node_s: float, classes: Sequence[NodeClass], latest_start: float, most_s: float) -> float:
    """Small jobs go first, which shortens the queue and so leaves time to spend on saving energy.

    A turn never changes, and lies at most ``most_s`` after the submission, so only so many jobs can pass any other.
    ``node_s`` is the job's length times its nodes; ``latest_start`` is what its deadline allows.
    """
    cluster_s = node_s / sum(kind.nodes * kind.speed for kind in classes)
    delay_s = _OF_THE_BOUND * most_s * min(1, log1p(cluster_s / _SMALL_S) / log1p(_BIG_S / _SMALL_S))
    return submit_at + delay_s if latest_start == inf else min(submit_at, latest_start - most_s)
