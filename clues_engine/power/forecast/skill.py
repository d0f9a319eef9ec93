"""Whether the forecasts have lately been any good."""

from msgspec import Struct, field

_MEMORY = 500
# A timeout is much worse than a fair forecast, so only one that is plainly bad is given up.
_TOLERANCE, _FLOOR = 1.3, 0.01


class Skill(Struct):
    """Squared errors, which unlike a likelihood are bounded: one burst of jobs cannot decide the matter."""

    error: float = 0
    plain_error: float = 0  # of forecasting each band's average
    averages: list[float] = field(default_factory=list)

    def judge(self, forecast: list[float], used: list[float] | None) -> None:
        self.averages += forecast[len(self.averages) :]
        error = plain_error = 0.0
        for band, (expected, came) in enumerate(zip(forecast, used or [0] * len(forecast), strict=True)):
            surprise = came - self.averages[band]
            error += (came - expected) ** 2
            plain_error += surprise**2
            self.averages[band] += surprise / _MEMORY
        self.error += (error - self.error) / _MEMORY
        self.plain_error += (plain_error - self.plain_error) / _MEMORY

    def is_good(self) -> bool:
        return self.error <= _TOLERANCE * self.plain_error + _FLOOR
