"""Probing hosts: all of them, or as many as a search reaches in its time."""

import os
import time
from collections.abc import Callable, Iterable, Sequence

from clues_engine.model.nodeset import short_name
from clues_engine.model.sharing import Directory, Member, Reading, Strategy
from clues_engine.sharing.link import Link, readings
from clues_engine.sharing.matrix import Matrix

# How long a silent host is waited for, beyond twice the slowest answer so far.
HURRIED_S, THOROUGH_S = 0.5, 2.0


def home_among(members: Iterable[Member]) -> Member | None:
    """This machine."""
    own = short_name(os.uname().nodename)
    return next((each for each in members if own in (short_name(each.name), short_name(each.address))), None)


class Scout:
    def __init__(self, directory: Directory, matrix: Matrix) -> None:
        self._directory, self._matrix = directory, matrix

    def probe(self, members: Iterable[Member], spare_s: float | None) -> None:
        """With no ``spare_s``, each has the whole time-out."""
        left = iter(members)
        self._gather(lambda: next(left, None), lambda *_: False, spare_s, None)

    def search(
        self,
        members: Sequence[Member],
        is_idle: Callable[[Member], bool],
        *,
        time_s: float,
        enough: int | None = None,
        strategy: Strategy | None = None,
        exponent: float | None = None,
        from_home: bool = False,
        seed: int | None = None,
    ) -> list[Member]:
        """Returns those that were probed. Unless it starts at home, it goes on from where the last one stopped."""
        from random import Random

        from clues_engine.placement.search import Search

        settings, every = self._directory.settings, self._directory.members
        clusters = {name: place for place, name in enumerate(dict.fromkeys(each.share.cluster for each in every))}
        places = {each.name: (clusters[each.share.cluster], place) for place, each in enumerate(every)}
        ring = sorted(members, key=lambda each: places[each.name])
        home = home_among(every)
        last = None if from_home else places.get(self._matrix.kept.stopped_at or "")
        after = (last[0], last[1] + 1) if last else (clusters[home.share.cluster] if home else 0, 0)
        start = next((place for place, each in enumerate(ring) if places[each.name] >= after), 0)
        strategy, exponent = strategy or settings.search, exponent or settings.search_exponent
        walk = Search([each.share.cluster for each in ring], strategy, exponent, start, Random(seed).random)
        on_ring, probed, idle = {each.name: place for place, each in enumerate(ring)}, list[Member](), list[Member]()

        def next_member() -> Member | None:
            return None if (place := walk.next()) is None else ring[place]

        def hear(member: Member) -> bool:
            probed.append(member)
            self._matrix.kept.stopped_at = member.name
            if is_idle(member):
                idle.append(member)
                walk.found_idle(on_ring[member.name])
            return enough is not None and len(idle) >= enough

        self._gather(next_member, hear, THOROUGH_S, time.monotonic() + time_s)
        return probed

    def _gather(
        self,
        next_member: Callable[[], Member | None],
        is_enough: Callable[[Member], bool],
        spare_s: float | None,
        until: float | None,
    ) -> None:
        timeout_s, slowest_s = self._directory.settings.probe_timeout_s, 0.0

        def next_link() -> Link | None:
            return Link(member, self._directory) if (member := next_member()) else None

        def patience_s(link: Link) -> float:
            if spare_s is None or not slowest_s:
                return timeout_s
            earlier: Reading | None = self._matrix.get(link.member)
            was_silent = earlier and earlier.problem and spare_s == HURRIED_S
            return min(timeout_s, 1.2 * slowest_s if was_silent else 2 * slowest_s + spare_s)

        answers = readings(next_link, patience_s, until)
        try:
            for link, reading in answers:
                slowest_s = slowest_s if reading.problem else max(slowest_s, time.monotonic() - link.began)
                link.close()
                self._matrix.put(link.member, reading)
                if is_enough(link.member):
                    return
        finally:
            answers.close()
            self._matrix.save(time.time())
