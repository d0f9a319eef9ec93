"""Carrying a plan out: it is made again as the real transfers turn out fast or slow."""

from math import exp

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.checkpoint.planner import plan
from clues_engine.checkpoint.problem import Bandwidth, Image

NO_TIME = "its image did not fit in the time"
TOO_SLOW = "its transfer would not have ended in time"
STALLED = "its transfer stalled"

_REPLAN_S = 1
# The expected speed counts as so many seconds of measurement, and older measurements fade.
_PRIOR_S, _MEMORY_S = 3, 60
# A writer that is silent for so long says nothing about the store, and leaves the link to others. After four times
# that it is given up, unless it has yet to begin: an application may take minutes over its checkpoint.
_QUIET_S = 5
# An image is first dumped to a local disk, at no less than this.
_DUMP_MB_S = 50
_DOUBT_S = 3
# With the link idle, even a long shot costs nothing.
_HOPE = 1.5


class _Writer(Struct):
    image: Image
    expected_at: float  # when it should next have made progress
    sent_mb: float = 0
    doubted_at: float | None = None


class Dispatcher:
    def __init__(self, bandwidth: Bandwidth, margin: float) -> None:
        self.given_up: dict[str, str] = {}  # with why
        self._bandwidth, self._margin = bandwidth, margin
        self._waiting: dict[str, Image] = {}
        self._writers: dict[str, _Writer] = {}
        self._until: dict[str, float] = {}
        self._real_mb = self._expected_mb = 0.0
        self._counted_at: float | None = None
        self._planned_at = float("-inf")

    def add(self, image: Image, until: float) -> None:
        self._waiting[image.id], self._until[image.id], self._planned_at = image, until, float("-inf")

    def progress(self, image_id: str, sent_mb: float, total_mb: float, now: float) -> None:
        if writer := self._writers.get(image_id):
            if sent_mb > writer.sent_mb:
                self._real_mb += sent_mb - writer.sent_mb
                writer.sent_mb, writer.expected_at = sent_mb, now
            writer.image = replace(writer.image, size_mb=total_mb or writer.image.size_mb)

    def remove(self, image_id: str) -> None:
        """It is written, has failed, or is gone."""
        self._waiting.pop(image_id, None)
        self._writers.pop(image_id, None)
        self._planned_at = float("-inf")

    def is_over(self) -> bool:
        return not self._waiting and not self._writers

    def speed(self) -> float:
        """How the transfers have gone lately, against what the site's figures expect."""
        prior_mb = _PRIOR_S * self._bandwidth.aggregate_mb_s[0]
        return (self._real_mb + prior_mb) / (self._expected_mb + prior_mb)

    def decide(self, now: float) -> tuple[list[str], list[str]]:
        """The images to start now, and the transfers to cancel."""
        self._count(now)
        if now - self._planned_at < _REPLAN_S:
            return [], []
        self._planned_at = now
        cancel = [
            name
            for name, each in self._writers.items()
            if now > (each.expected_at if each.sent_mb else max(each.expected_at, self._until[name])) + 4 * _QUIET_S
        ]
        self._give_up(cancel, STALLED)
        # Those that are due first have the link to themselves.
        while names := [*self._waiting, *self._lively(now)]:
            until = min(self._until[name] for name in names)
            due = [each for name, each in self._waiting.items() if self._until[name] <= until + _QUIET_S]
            start, hopeless = self._plan(due, until - now, now)
            self._give_up(hopeless, TOO_SLOW)
            cancel += hopeless
            for name in start:
                image = self._waiting.pop(name)
                self._writers[name] = _Writer(image, now + image.size_mb / _DUMP_MB_S)
            if self._lively(now):
                return start, cancel
            self._give_up([each.id for each in due if not hopeless], NO_TIME)
        return [], cancel

    def _give_up(self, names: list[str], why: str) -> None:
        for name in names:
            self.given_up[name] = why
            self._waiting.pop(name, None)
            self._writers.pop(name, None)

    def _lively(self, now: float) -> dict[str, _Writer]:
        return {name: each for name, each in self._writers.items() if now < each.expected_at + _QUIET_S}

    def _count(self, now: float) -> None:
        span_s, self._counted_at = 0 if self._counted_at is None else now - self._counted_at, now
        if lively := [each.image for each in self._lively(now).values()]:
            fading = exp(-span_s / _MEMORY_S)
            self._real_mb *= fading
            self._expected_mb = fading * self._expected_mb + span_s * sum(self._bandwidth.rates(lively))

    def _plan(self, due: list[Image], left_s: float, now: float) -> tuple[list[str], list[str]]:
        """The margin is for what has yet to start. A transfer under way goes on while it has a chance."""
        bandwidth, writers = self._bandwidth.scaled(self.speed()), self._lively(now)
        under_way = [
            replace(each.image, size_mb=max(0, each.image.size_mb - each.sent_mb), started=True)
            for each in writers.values()
        ]
        padded = [replace(each, size_mb=each.size_mb / (1 - self._margin)) for each in due]
        steps = plan([*under_way, *padded], bandwidth, max(0, left_s))
        if not steps and not under_way:
            steps = plan(due, bandwidth, max(0, left_s) * _HOPE)[:1]
        chosen = {step.image.id for step in steps}
        hopeless = []
        for name, writer in writers.items():
            writer.doubted_at = None if name in chosen or not steps else writer.doubted_at or now
            if writer.doubted_at and now - writer.doubted_at >= _DOUBT_S:
                hopeless.append(name)
        # The plan counts on the bandwidth of those that it left out, so nothing starts until they are gone.
        if writers.keys() - chosen - set(hopeless):
            return [], hopeless
        return [step.image.id for step in steps if step.start_s <= 0 and not step.image.started], hopeless
