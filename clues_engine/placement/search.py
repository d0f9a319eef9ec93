"""The order in which to probe hosts when there is no time for all. They lie on a ring, cluster after cluster."""

from collections.abc import Callable, Sequence

from clues_engine.model.sharing import Strategy


class Search:
    """Names each host once. ``chance`` gives numbers from 0 up to 1."""

    def __init__(
        self, clusters: Sequence[str], strategy: Strategy, exponent: float, start: int, chance: Callable[[], float]
    ) -> None:
        """``clusters`` has the cluster of each host, in the ring's order."""
        self.position = start
        self._clusters, self._strategy, self._exponent, self._chance = clusters, strategy, exponent, chance
        self._left = len(clusters)
        # For a host that was named, a later one that may not have been.
        self._onward = list(range(self._left))
        self._promising: list[int] = []
        self._unnamed = list(range(self._left)) if strategy is Strategy.RANDOM else []

    def next(self) -> int | None:
        if not self._left:
            return None
        if self._strategy is Strategy.RANDOM:
            place = int(self._chance() * self._left)
            self._unnamed[place], self._unnamed[-1] = self._unnamed[-1], self._unnamed[place]
            self.position = self._unnamed.pop()
        elif self._strategy is Strategy.SEQUENTIAL or self._left == len(self._clusters):
            self.position = self._first_unnamed(self.position)
        else:
            self.position = self._step()
        self._left -= 1
        self._onward[self.position] = (self.position + 1) % len(self._clusters)
        return self.position

    def found_idle(self, host: int) -> None:
        """As a forager does, a Lévy walk looks next to a find before it takes another step."""
        near = (each for each in (host - 1, host + 1) if 0 <= each < len(self._clusters))
        self._promising += [each for each in near if self._clusters[each] == self._clusters[host]]

    def _step(self) -> int:
        while self._promising:
            if self._onward[host := self._promising.pop()] == host:
                return host
        size = len(self._clusters)
        # P(l) ~ l^-exponent from 1 to the ring's size, by inverting its distribution.
        power = 1 - self._exponent
        length = int((1 - self._chance() * (1 - size**power)) ** (1 / power))
        return self._first_unnamed((self.position + (length if self._chance() < 0.5 else -length)) % size)

    def _first_unnamed(self, host: int) -> int:
        onward = self._onward
        while onward[host] != host:
            onward[host] = onward[onward[host]] if onward[onward[host]] != host else onward[host]
            host = onward[host]
        return host
