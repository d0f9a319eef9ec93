"""The shapes of a report's charts. Templates turn them into SVG.

Shapes lie in a box that is stretched to any size, while labels are placed by percent and so stay legible on a phone.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta, tzinfo
from itertools import count, groupby, takewhile
from math import ceil, floor, log10

from msgspec import Struct

from clues_engine.report.clock import local
from clues_engine.report.figures import Report, Span
from clues_engine.report.words import each, number

WIDTH, HEIGHT = 4000, 1000
_MOST_TIME_TICKS = 8
_DAY_S = 86400

Value = Callable[[Span], float]


class Shape(Struct, frozen=True):
    kind: str  # its class in the style sheet
    label: str
    path: str


class Tick(Struct, frozen=True):
    percent: float  # from the left, or from the top
    label: str


class Chart(Struct, frozen=True, kw_only=True):
    title: str
    shapes: list[Shape]
    levels: list[Tick]
    times: list[Tick]


# From the bottom up, each with its node-seconds.
STATES: tuple[tuple[str, str, Value], ...] = (
    ("busy", "Busy", lambda span: span.work_node_s),
    ("part", "Free CPUs of busy nodes", lambda span: span.busy_node_s - span.work_node_s),
    ("idle", "Idle", lambda span: span.idle_node_s),
    ("changing", "Booting or stopping", lambda span: span.booting_node_s + span.stopping_node_s),
    ("asleep", "Asleep", lambda span: span.asleep_node_s),
    ("unknown", "Failed, or closed by someone else", lambda span: span.unknown_node_s),
)


def states(report: Report, zone: tzinfo | None) -> Chart:
    layers = [(kind, label, _per_second(value)) for kind, label, value in STATES]
    return _stacked("Nodes in each state", layers, report, zone)


def power(report: Report, zone: tzinfo | None) -> Chart:
    actual = _per_second(lambda span: span.energy_kwh * 3600)
    always_on = _per_second(lambda span: span.always_on_energy_kwh * 3600)
    layers = [("used", "Drawn", actual), ("saved", "Saved", lambda span: max(0, always_on(span) - actual(span)))]
    return _stacked("The nodes' mean power, kW", layers, report, zone, line=("Always on", always_on))


def delayed(report: Report, zone: tzinfo | None) -> Chart:
    layers = [("used", "Jobs", lambda span: span.delayed_jobs)]
    return _stacked(f"Jobs that waited for a boot, {each(report.step)}", layers, report, zone, whole=True)


def boots(report: Report, zone: tzinfo | None) -> Chart:
    layers: list[tuple[str, str, Value]] = [
        ("used", "Boots", lambda span: span.boots),
        ("failed", "Failed boots and stops", lambda span: span.failed_boots + span.failed_stops),
    ]
    return _stacked(f"Boots, {each(report.step)}", layers, report, zone, whole=True)


def _per_second(value: Value) -> Value:
    return lambda span: value(span) / span.observed_s if span.observed_s else 0


def _stacked(
    title: str,
    layers: Sequence[tuple[str, str, Value]],
    report: Report,
    zone: tzinfo | None,
    line: tuple[str, Value] | None = None,
    whole: bool = False,
) -> Chart:
    spans, tops = report.timeline, [0.0] * len(report.timeline)
    stack = []
    for kind, label, value in layers:
        heights = [value(span) for span in spans]
        if max(heights) > 1e-6:
            tops = [top + height for top, height in zip(tops, heights, strict=True)]
            # Drawn where it is absent, a layer would show as a fringe around the one below.
            stack.append((kind, label, [top if height else 0 for top, height in zip(tops, heights, strict=True)]))
    ceiling, levels = _levels(max(tops), whole)

    def x(at: float) -> int:
        return round((at - report.start) / (report.end - report.start) * WIDTH)

    def outline(values: Sequence[float], closed: bool) -> str:
        """Steps, broken where no pass saw."""
        path = []
        for seen, group in groupby(zip(spans, values, strict=True), key=lambda pair: pair[0].observed_s > 0):
            run = [(x(span.start), x(span.end), round(HEIGHT * (1 - value / ceiling))) for span, value in group]
            if seen:
                path.append(f"M{run[0][0]} {HEIGHT if closed else run[0][2]}")
                path += [f"V{y}H{list(flat)[-1][1]}" for y, flat in groupby(run, key=lambda step: step[2])]
                path.append(f"V{HEIGHT}Z" if closed else "")
        return "".join(path)

    shapes = [Shape(kind, label, outline(values, True)) for kind, label, values in stack]
    if gaps := [f"M{x(span.start)} 0H{x(span.end)}V{HEIGHT}H{x(span.start)}Z" for span in spans if not span.observed_s]:
        shapes.append(Shape("unseen", "Not seen by a pass", "".join(gaps)))
    if line:
        shapes.append(Shape("line", line[0], outline([line[1](span) for span in spans], False)))
    return Chart(title=title, shapes=shapes, levels=levels, times=_times(report.start, report.end, zone))


def _levels(highest: float, whole: bool) -> tuple[float, list[Tick]]:
    """The top of the scale, and round values up to it."""
    ceiling = highest or 1
    rough = max(ceiling / 5, 1 if whole else 0.001)
    unit = 10.0 ** floor(log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    values = [step * place for place in range(floor(ceiling / step + 1e-6) + 1)]
    return ceiling, [Tick(round(100 * (1 - value / ceiling), 2) + 0.0, number(value)) for value in values]


def _times(start: float, end: float, zone: tzinfo | None) -> list[Tick]:
    def at(moment: datetime) -> float:
        return moment.replace(tzinfo=zone).timestamp()

    marks = _marks(local(start, zone).replace(tzinfo=None), (end - start) / _MOST_TIME_TICKS)
    places = ((100 * (at(moment) - start) / (end - start), label) for moment, label in marks)
    # A label at the very end would hang over the edge.
    return [Tick(round(place, 2), label) for place, label in takewhile(lambda mark: mark[0] < 97, places) if place >= 0]


def _marks(first: datetime, least_s: float) -> Iterator[tuple[datetime, str]]:
    """Round moments of the local clock, at least so far apart, from before ``first`` on for ever."""
    midnight = first.replace(hour=0, minute=0, second=0, microsecond=0)
    for seconds in (60, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200, *(days * _DAY_S for days in (1, 2, 4, 7, 14))):
        if seconds >= least_s:
            origin = midnight - timedelta(days=midnight.weekday() if seconds >= 7 * _DAY_S else 0)
            for moment in (origin + timedelta(seconds=place * seconds) for place in count()):
                yield moment, f"{moment:%H:%M}" if moment.hour or moment.minute else f"{moment.day} {moment:%b}"
    least = least_s / (30.5 * _DAY_S)
    months = next((size for size in (1, 2, 3, 6) if size >= least), 12 * ceil(least / 12))
    for month in count(0, months):
        moment = datetime(first.year + month // 12, month % 12 + 1, 1)
        yield moment, f"{moment:%Y}" if moment.month == 1 else f"{moment:%b}"
