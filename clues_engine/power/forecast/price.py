"""How many joules it is worth to spare one job a boot. The price is steered so that the mean delay meets its budget."""

from math import exp, hypot, log, sqrt

from msgspec import Struct

from clues_engine.model.watts import PowerModel

# The budget is a ceiling, and delays come in bursts, so we aim a little below.
_AIM = 0.94
# Delays are counted in boots. The first few say little, and the oldest are forgotten.
_PRIOR, _MEMORY = 150, 10_000
# A steady price wastes least, so a burst may push it only so far. A lasting error moves it by slow drift.
_GAIN, _MAX_PUSH, _DRIFT_GAIN, _MAX_DRIFT = 7, 1.4, 2.5, 6
# An excess that would break the budget pushes harder. That is costly, so the first jobs' delays hardly set it off.
_ALARM_ERROR, _ALARM_GAIN, _MAX_ALARM, _ALARM_PRIOR_JOBS = 0.1, 20, 1, 1200


class Price(Struct):
    jobs: float = 0
    nodes: float = 0
    delays: float = 0
    delay_s: float = 0
    allowed: float = 0
    excess: float = 0
    drift: float = 0

    def note_job(self, nodes: int) -> None:
        self.jobs += 1
        self.nodes += nodes

    def note_delay(self, delay_s: float, budget_s: float, boot_s: float) -> None:
        allowance = budget_s / boot_s
        self.delays += 1
        self.delay_s += delay_s
        self.allowed += allowance
        self.excess += delay_s / boot_s - _AIM * allowance
        # What could not be made good, or spent, even at an extreme price is not owed for ever.
        scale = self.allowed + _PRIOR
        self.excess = _within(self.excess, scale / 2)
        self.drift = _within(
            self.drift + _DRIFT_GAIN * allowance / scale * _within(self.excess / scale, 0.3), _MAX_DRIFT
        )
        if self.allowed > _MEMORY:
            for name in ("jobs", "nodes", "delays", "delay_s", "allowed", "excess"):
                setattr(self, name, 0.9 * getattr(self, name))

    def carried_over(self) -> "Price":
        """For a live pool after a replay: the price that was found, and none of the replay's debts."""
        return Price(jobs=self.jobs, nodes=self.nodes, drift=log(self.correction()))

    def correction(self) -> float:
        error = self.excess / (self.allowed + _PRIOR)
        return exp(self.drift + _within(_GAIN * error, _MAX_PUSH) + self._alarm())

    def _alarm(self) -> float:
        prior = _PRIOR + _ALARM_PRIOR_JOBS * self.allowed / max(1, self.delays)
        error = self.excess / hypot(self.allowed, prior)
        return min(_MAX_ALARM, _ALARM_GAIN * max(0, error - _ALARM_ERROR))

    def joules(self, budget_s: float, power: PowerModel) -> float:
        """The first guess is higher for a tighter budget and for wider jobs. Steering corrects it."""
        idle_for_a_boot = (power.idle_watts - power.off_watts) * power.boot_time_s
        tightness = float((power.boot_time_s / budget_s) ** 1.5)
        return 3 * idle_for_a_boot * tightness * sqrt(max(1, self.nodes / max(1, self.jobs))) * self.correction()


def _within(value: float, bound: float) -> float:
    return max(-bound, min(bound, value))
