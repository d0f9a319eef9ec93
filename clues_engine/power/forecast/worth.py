"""From a forecast and a price to the number of spare nodes that is worth most."""

from itertools import pairwise

from clues_engine.model.watts import PowerModel
from clues_engine.power.forecast.bands import SPAN_ENDS, Bands
from clues_engine.power.policy import PoolLoad

# A boot that is under way when a job comes saves it, on average, half of its wait.
_HALF = 0.5
# Waking on a forecast costs more than its own boot: a forecast that wavers does it again and again.
_WAKE_CYCLES = 2.5
_SPANS = [end - start for start, end in pairwise((0, *SPAN_ENDS))]


def best_spares(
    forecast: list[list[float]], joules_per_job: float, load: PoolLoad, bands: Bands, power: PowerModel
) -> int:
    idle = (power.idle_watts - power.off_watts) * power.boot_time_s  # one node, for one boot time
    cycle, free, awake = power.cycle_joules(), load.size - load.used, load.idle_awake
    first, second, third = idle * _SPANS[0], idle * _SPANS[1], idle * _SPANS[2]
    # A job that needs the next band too takes all the spares, and they idle while it waits for the rest.
    overruns = [row[-2] for row in forecast[1:]] + [0]
    best, best_worth, worth, kept_worth = 0, 0.0, 0.0, 0.0
    for low, high, (jobs_1, jobs_2, jobs_3, used_1, used_2, used_3), overrun in zip(
        bands.lows, bands.highs, forecast, overruns, strict=False
    ):
        nodes, held = (high if high < free else free) - low, overrun * high * idle
        # In each span, the delays spared less the energy of the nodes while they are still idle.
        gain_3 = joules_per_job * jobs_3 - nodes * third * (1 - (used_2 + used_3) / 2)
        boots = nodes * cycle  # spared, or spent in any case, for the nodes that get used
        waking = _HALF * joules_per_job * jobs_2 + gain_3 + boots * (used_3 - _WAKE_CYCLES)
        if awake > low:
            gain_1 = joules_per_job * jobs_1 - nodes * first * (1 - used_1 / 2)
            gain_2 = joules_per_job * jobs_2 - nodes * second * (1 - (used_1 + used_2) / 2)
            keeping = gain_1 + max(boots * used_1, gain_2 + boots * used_2, gain_2 + gain_3 + boots * used_3)
            share_awake = 1 if awake >= low + nodes else (awake - low) / nodes
            worth += keeping * share_awake
            kept_worth = worth - held
            waking *= 1 - share_awake
        worth += waking
        if worth - held > best_worth:
            best, best_worth = low + nodes, worth - held
    return awake if kept_worth > best_worth else best
