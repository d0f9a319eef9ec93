"""Mixed platforms and a job mix, from published figures.

Idle and busy watts are SPECpower's for four servers, and Grid'5000's for Taurus. A machine counts as one node of the
log, and its speed is its clock over the fastest's. Only Taurus has published watts by frequency, so the others' watts
above idle fall in the same proportion, and they boot and stop as it does for their idle watts.
"""

from clues_engine.model.watts import TAURUS, PowerModel
from clues_engine.replay import setup
from clues_engine.replay.scenario import Pool

# Idle watts, busy watts, MHz.
MACHINES = {
    "ml110-g4": (86, 117, 1860),
    "ml110-g5": (93.7, 135, 2660),
    "x3250": (41.6, 113, 2933),
    "x3550": (58.4, 222, 3067),
    "taurus": (95, 171, 2300),
}
TAURUS_WATTS = {2300: 171.0, 2100: 160.5, 1900: 151.3, 1700: 143.0, 1500: 135.4, 1300: 128.9, 1200: 125.9}
# In equal numbers. The joules for a unit of work differ by a factor of 1.03, 1.5 and 1.9.
HETEROGENEITY = {
    "low": ("x3550", "taurus"),
    "medium": ("x3550", "taurus", "ml110-g5"),
    "high": tuple(MACHINES),
}
# A fifth each of VASP, CASTEP, OpenSBLI and GROMACS, by their slowdown on ARCHER2 from 2.25 to 2.0 GHz.
# The rest have no profile.
JOB_MIX = ((0.08, 0.4), (0.4, 0.2), (1.0, 0.2))


def pools(level, nodes, cores):
    names = HETEROGENEITY[level]
    return [pool(name, (nodes + place) // len(names), cores) for place, name in enumerate(names)]


def pool(name, nodes, cores):
    idle, busy, top_mhz = MACHINES[name]
    scaled = {f"{state}_watts": getattr(TAURUS, f"{state}_watts") * idle / 95 for state in ("off", "boot", "stop")}
    power = PowerModel(busy_watts=busy, idle_watts=idle, boot_time_s=152, stop_time_s=6, **scaled)
    frequencies = tuple(
        (round(top_mhz * mhz / 2300), idle + (busy - idle) * (watts - 95) / (171 - 95))
        for mhz, watts in TAURUS_WATTS.items()
    )
    cluster = setup.Cluster(
        nodes=nodes, cores_per_node=cores, power=power, speed=top_mhz / 3067, frequencies=frequencies
    )
    return Pool(name=name, cluster=cluster, choice=setup.timeout(setup.USUAL_IDLE_TIME_S))
