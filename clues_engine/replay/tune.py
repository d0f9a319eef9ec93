"""Replay one workload under many policies, and pick the one that wastes least within a delay."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from msgspec import Struct

from clues_engine.model.errors import CluesError
from clues_engine.replay import setup
from clues_engine.replay.outcome import Figures, figures
from clues_engine.replay.scenario import Scenario
from clues_engine.replay.setup import Choice

_IDLE_TIMES_S = (0, 120, 300, 600, 900, 1800, 3600, 7200, 14400)
_SPARE_SHARES = (0, 0.01, 0.02, 0.04, 0.08, 0.16)
_BUDGET_FACTORS = (0.5, 1, 2)
# The forecast steers to its budget from both sides, so it may end a little above.
_FORECAST_TOLERANCE = 1.1


class Point(Struct, frozen=True):
    choice: Choice
    figures: Figures


class Tuning(Struct, frozen=True, kw_only=True):
    delay_budget_s: float
    points: list[Point]  # in order of delay
    usual: Point  # the 30-minute timeout
    best: Point


def tune(scenario: Scenario, budget_s: float | None, workers: int, progress: Callable[[float], None]) -> Tuning:
    """``progress`` is told the share of the replays that are done."""
    usual = _replay(scenario, setup.timeout(setup.USUAL_IDLE_TIME_S))
    if budget_s is None:
        budget_s = usual.figures.mean_boot_delay_s
    largest = max(pool.cluster.nodes for pool in scenario.pools)
    spares = sorted({round(share * largest) for share in _SPARE_SHARES} | {min(1, largest - 1)})
    # The slowest go first, so that no worker is left alone with one at the end.
    choices = [setup.forecast(each) for factor in _BUDGET_FACTORS if (each := round(budget_s * factor, 1))]
    choices += [setup.timeout(float(idle_time_s), count) for idle_time_s in _IDLE_TIMES_S for count in spares]
    choices = [choice for choice in dict.fromkeys([*choices, setup.ALWAYS_ON]) if choice != usual.choice]
    points = [usual]
    for point in _replay_all(scenario, choices, workers):
        points.append(point)
        progress(len(points) / (len(choices) + 1))
    points.sort(key=lambda point: (point.figures.mean_boot_delay_s, point.figures.waste_kwh))
    best = min((point for point in points if _holds(point, budget_s)), key=lambda point: point.figures.waste_kwh)
    return Tuning(delay_budget_s=budget_s, points=points, usual=usual, best=best)


def _holds(point: Point, budget_s: float) -> bool:
    delay_s, own_s = point.figures.mean_boot_delay_s, point.choice.delay_budget_s
    return delay_s <= budget_s * (_FORECAST_TOLERANCE if own_s == round(budget_s, 1) else 1)


def unbeaten(points: list[Point]) -> list[Point]:
    """Of points in order of delay, those that waste less than any before them."""
    kept: list[Point] = []
    for point in points:
        if not kept or point.figures.waste_kwh < kept[-1].figures.waste_kwh:
            kept.append(point)
    return kept


def inventory(choice: Choice, largest_pool: int) -> dict[str, str | int]:
    """The variables that give a site this policy."""
    if choice.delay_budget_s is not None:
        return {"clues_policy": "forecast", "clues_delay_budget": f"{choice.delay_budget_s:.10g}s"}
    if choice.idle_time_s is None:
        return {"clues_policy": "timeout", "clues_spare_nodes": largest_pool}
    idle_time = f"{choice.idle_time_s / 60:g}m"
    return {"clues_policy": "timeout", "clues_idle_time": idle_time, "clues_spare_nodes": choice.spare_nodes or 0}


def _replay(scenario: Scenario, choice: Choice) -> Point:
    return Point(choice, figures(scenario.run(choice)))


def _replay_all(scenario: Scenario, choices: list[Choice], workers: int) -> Iterator[Point]:
    if workers == 1:
        yield from (_replay(scenario, choice) for choice in choices)
        return
    # Forked workers inherit the trace, which would take longer to pickle than to replay.
    pool = ProcessPoolExecutor(min(workers, len(choices)), multiprocessing.get_context("fork"), _adopt, (scenario,))
    try:
        yield from pool.map(_replay_adopted, choices)
    except BrokenProcessPool:
        raise CluesError("a replay's process was killed, perhaps for want of memory; try fewer --workers") from None
    finally:
        pool.shutdown(cancel_futures=True)


_adopted: list[Scenario] = []


def _adopt(scenario: Scenario) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C then ends a worker with no traceback.
    _adopted.append(scenario)


def _replay_adopted(choice: Choice) -> Point:
    return _replay(_adopted[0], choice)
