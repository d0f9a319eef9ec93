"""From a forecast and a price to the number of spare nodes that is worth most."""

from clues_engine.model.watts import PowerModel
from clues_engine.power.forecast.bands import SPAN_ENDS, Bands
from clues_engine.power.policy import PoolLoad

# A boot that is under way when a job comes saves it, on average, half of its wait.
_HALF = 0.5
# Waking on a forecast costs more than its own boot: a forecast that wavers does it again and again.
_WAKE_CYCLES = 3


def best_spares(
    forecast: list[list[float]], joules_per_job: float, load: PoolLoad, bands: Bands, power: PowerModel
) -> int:
    idle_watts, cycle = power.idle_watts - power.off_watts, power.cycle_joules()
    first, second, third = (
        idle_watts * power.boot_time_s * (end - start) for start, end in zip((0, *SPAN_ENDS), SPAN_ENDS, strict=False)
    )
    free, awake = load.size - load.used, load.idle_awake
    best, best_worth, worth, kept_worth = 0, 0.0, 0.0, 0.0
    for low, high, (jobs_1, jobs_2, jobs_3, used_1, used_2, used_3) in zip(
        bands.lows, bands.highs, forecast, strict=False
    ):
        nodes = (high if high < free else free) - low
        # In each span, the delays spared less the energy of the nodes while they are still idle.
        gain_1 = joules_per_job * jobs_1 - nodes * first * (1 - used_1 / 2)
        gain_2 = joules_per_job * jobs_2 - nodes * second * (1 - (used_1 + used_2) / 2)
        gain_3 = joules_per_job * jobs_3 - nodes * third * (1 - (used_2 + used_3) / 2)
        boots = nodes * cycle  # spared, or spent in any case, for the nodes that get used
        keeping = gain_1 + max(boots * used_1, gain_2 + boots * used_2, gain_2 + gain_3 + boots * used_3)
        waking = _HALF * joules_per_job * jobs_2 + gain_3 + boots * (used_3 - _WAKE_CYCLES)
        share_awake = 0 if awake <= low else 1 if awake >= low + nodes else (awake - low) / nodes
        kept_worth += keeping * share_awake
        worth += keeping * share_awake + waking * (1 - share_awake)
        if worth > best_worth:
            best, best_worth = low + nodes, worth
    return awake if kept_worth > best_worth else best
