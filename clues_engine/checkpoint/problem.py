"""A release as the planner sees it, and how fast its writers go."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from math import inf

from msgspec import Struct, field


class Image(Struct, frozen=True, kw_only=True, gc=False):
    id: str
    size_mb: float  # left to write
    unsaved_cpu_s: float
    host: str = ""
    started: bool = False  # it goes on at once, or is given up


class Bandwidth(Struct, frozen=True, kw_only=True):
    aggregate_mb_s: tuple[float, ...]  # with 1, 2, ... writers; the last holds beyond
    size_factors: tuple[tuple[float, float], ...] = ()  # rising totals of the writers' MB, each with its share of that
    link_mb_s: dict[str, float] = field(default_factory=dict)  # by host

    def aggregate(self, writers: int, total_mb: float) -> float:
        return self.aggregate_mb_s[min(writers, len(self.aggregate_mb_s)) - 1] * self.factor(total_mb)

    def factor(self, total_mb: float) -> float:
        """Straight lines between the points, and level beyond them."""
        points = self.size_factors
        if not points:
            return 1
        place = bisect_right(points, (total_mb, inf))
        (low_mb, low), (high_mb, high) = points[max(0, place - 1)], points[min(place, len(points) - 1)]
        return low if high_mb == low_mb else low + (high - low) * (total_mb - low_mb) / (high_mb - low_mb)

    def link(self, image: Image) -> float:
        return self.link_mb_s.get(image.host, inf)

    def rates(self, writers: Sequence[Image]) -> list[float]:
        """Writers share the storage equally, and those of one host its link. What one cannot use is not passed on."""
        total_mb = sum(each.size_mb for each in writers) if self.size_factors else 0
        share = self.aggregate(len(writers), total_mb) / len(writers)
        if not self.link_mb_s:
            return [share] * len(writers)
        on_host = Counter(each.host for each in writers)
        return [min(share, self.link(each) / on_host[each.host]) for each in writers]

    def peak(self, most_writers: int) -> float:
        return max(self.aggregate_mb_s[:most_writers]) * max((share for _, share in self.size_factors), default=1)

    def scaled(self, by: float) -> "Bandwidth":
        return Bandwidth(
            aggregate_mb_s=tuple(by * rate for rate in self.aggregate_mb_s),
            size_factors=self.size_factors,
            link_mb_s={host: by * rate for host, rate in self.link_mb_s.items()},
        )


class Step(Struct, frozen=True, gc=False):
    image: Image
    start_s: float
    end_s: float


def worth(steps: Sequence[Step]) -> float:
    return sum(step.image.unsaved_cpu_s for step in steps)


def densest_first(images: Sequence[Image]) -> list[Image]:
    return sorted(images, key=lambda each: -each.unsaved_cpu_s / each.size_mb if each.size_mb else -inf)


def upper_bound(images: Sequence[Image], room_mb: float) -> float:
    """What would be saved if part of an image counted. ``images`` come densest first."""
    total = 0.0
    for each in images:
        if each.size_mb > room_mb:
            return total + each.unsaved_cpu_s * room_mb / each.size_mb
        total, room_mb = total + each.unsaved_cpu_s, room_mb - each.size_mb
    return total
