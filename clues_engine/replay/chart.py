"""Waste against delay, drawn in characters."""

from math import exp, log

from clues_engine.replay.tune import Point, Tuning

_COLUMNS, _ROWS = 64, 16
_MARGIN = 10
# A waste of nothing has no logarithm, so the axis ends at this share of the greatest.
_SMALLEST_SHARE = 1e-3
_LEGEND = ". timeout with spares   t timeout   A always on   F forecast   * recommended   : budget"
# Where two fall on one spot, the later in this string is shown.
_MARKS = " :.tAF*"


def draw(tuning: Tuning) -> list[str]:
    wastes = [point.figures.waste_kwh for point in tuning.points]
    top = max(wastes) or 1
    bottom = min(max(min(wastes), top * _SMALLEST_SHARE), top / 2)
    right = max(tuning.points[-1].figures.mean_boot_delay_s, tuning.delay_budget_s) or 1
    grid = [[" "] * _COLUMNS for _ in range(_ROWS)]

    def column(delay_s: float) -> int:
        return round(delay_s / right * (_COLUMNS - 1))

    for cells in grid:
        cells[column(tuning.delay_budget_s)] = ":"
    for point in tuning.points:
        cells = grid[round(log(top / max(point.figures.waste_kwh, bottom)) / log(top / bottom) * (_ROWS - 1))]
        place = column(point.figures.mean_boot_delay_s)
        cells[place] = max(cells[place], "*" if point is tuning.best else _mark(point), key=_MARKS.index)
    lines = ["waste, kWh (logarithmic)"]
    for row, cells in enumerate(grid):
        label = "" if row % 3 else amount(top * exp(-row / (_ROWS - 1) * log(top / bottom)))
        lines.append(f"{label:>{_MARGIN}} |{''.join(cells)}".rstrip())
    lines.append(f"{'':{_MARGIN}} +{'-' * _COLUMNS}")
    lines.append(f"{'':{_MARGIN}}  {'0':8}{'mean boot delay, s':^{_COLUMNS - 16}}{amount(right):>8}")
    return [*lines, _LEGEND]


def _mark(point: Point) -> str:
    if point.choice.policy == "timeout":
        return "." if point.choice.spare_nodes else "t"
    return "F" if point.choice.policy == "forecast" else "A"


def amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
