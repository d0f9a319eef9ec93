"""The demo's day: its site, its jobs and its energy bill."""

import json
import os
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.control import runner
from clues_engine.control.passes import run_pass
from clues_engine.demo.bmc import start_bmcs
from clues_engine.demo.cluster import CPUS, Cluster
from clues_engine.lrms.simulated import Simulated
from clues_engine.model.errors import CluesError
from clues_engine.model.job import Job, JobState, Request, Wait
from clues_engine.model.nodeset import fold
from clues_engine.model.plan import Orders
from clues_engine.model.scheduler import SimulatedAccess
from clues_engine.model.watts import TAURUS
from clues_engine.site import cache
from clues_engine.site.source import Source

_NODES = [f"demo{number}" for number in range(1, 9)]
_STEP_MINUTES = 2
# The minute of the day at which each job is submitted, its nodes, and its minutes.
_WORKDAY = (
    (8 * 60 + 30, 1, 210),
    (8 * 60 + 30, 2, 210),
    (9 * 60 + 30, 3, 60),
    (10 * 60 + 40, 1, 80),
    (10 * 60 + 40, 2, 80),
    (13 * 60 + 30, 8, 90),
    (15 * 60 + 10, 2, 120),
    (15 * 60 + 10, 2, 120),
    (17 * 60 + 20, 1, 180),
)
_WATTS = {"busy": TAURUS.busy_watts, "idle": TAURUS.idle_watts, "booting": TAURUS.boot_watts, "off": TAURUS.off_watts}
_SIGNS = {"busy": "#", "idle": "o", "booting": "^", "off": "."}


class Outcome(Struct):
    jobs: int
    jobs_finished: int = 0
    sleeps: int = 0
    wakes: int = 0
    saved_kwh: float = 0
    always_on_kwh: float = 0


def run_day(tell: Callable[[str], None]) -> Outcome:
    password = secrets.token_hex(8)
    bmcs = start_bmcs(_NODES, "demo", password)
    outcome = Outcome(jobs=len(_WORKDAY))
    with _own_folder() as folder:
        source = _inventory(folder, {name: bmc.address for name, bmc in bmcs.items()}, password)
        scheduler_file = str(folder / "scheduler.json")
        site = replace(cache.load_afresh(source).site, managers={"slurm": SimulatedAccess(path=scheduler_file)})
        midnight = time.time()
        cluster = Cluster(Simulated(scheduler_file), bmcs, midnight)
        tell(f"One day on {len(_NODES)} simulated nodes. The planner, Ansible and IPMI are real.")
        tell("       " + "  ".join(f"{sign} {activity}" for activity, sign in _SIGNS.items()))
        shown = ""
        for minute in range(0, 24 * 60, _STEP_MINUTES):
            now, arrivals = midnight + 60 * minute, _arrivals(minute, midnight)
            cluster.advance(now, arrivals)
            result = run_pass(site, Orders(), lambda work: runner.act(source, work), now - time.time()).result
            # A BMC that a busy machine made slow is tried again, as it would be at a site.
            if result.errors and not (result.failed and (result.woken or result.slept)):
                raise CluesError(f"the demo's pass failed: {result.errors[0]}")
            cluster.note_power(now)
            activities = [cluster.activity(name) for name in _NODES]
            _account(outcome, activities, len(result.woken), len(result.slept))
            news = [f"job {job.id} asks for {job.request.min_nodes}" for job in arrivals]
            news += [
                f"{verb} {fold(names)}" for verb, names in (("wake", result.woken), ("sleep", result.slept)) if names
            ]
            news += result.errors
            if (picture := "".join(_SIGNS[each] for each in activities)) != shown or news:
                shown = picture
                tell(f"{minute // 60:02}:{minute % 60:02}  {picture}  {'; '.join(news)}".rstrip())
    _conclude(outcome, cluster.jobs, tell)
    return outcome


@contextmanager
def _own_folder() -> Iterator[Path]:
    """A scratch folder to work in, with a blank ansible.cfg, so that the user's own settings play no part."""
    with tempfile.TemporaryDirectory(prefix="clues-demo-") as name, chdir(name):
        Path("ansible.cfg").touch()
        before = os.environ.copy()
        os.environ.update(ANSIBLE_CONFIG=str(Path(name, "ansible.cfg")), ANSIBLE_HOME=name)
        try:
            yield Path(name)
        finally:
            os.environ.clear()
            os.environ.update(before)


def _inventory(folder: Path, addresses: dict[str, str], password: str) -> Source:
    settings = {
        "clues_power": "ipmi",
        "clues_bmc_username": "demo",
        "clues_bmc_password": password,
        "clues_idle_time": "20m",
        "clues_power_check_interval": "1d",
        "clues_state_url": str(folder / "state.db"),
    }
    hosts = {name: {"clues_bmc_address": address} for name, address in addresses.items()}
    (folder / "inventory.json").write_text(json.dumps({"clues_nodes": {"hosts": hosts, "vars": settings}}))
    return Source(inventories=(str(folder / "inventory.json"),))


def _arrivals(minute: int, midnight: float) -> list[Job]:
    return [
        Job(
            id=str(number),
            state=JobState.PENDING,
            wait=Wait.TURN,
            submit_at=midnight + 60 * minute,
            request=Request(min_nodes=nodes, tasks=nodes, cpus=nodes * CPUS, exclusive=True, time_limit_s=60 * minutes),
        )
        for number, (submitted, nodes, minutes) in enumerate(_WORKDAY, 1)
        if submitted == minute
    ]


def _account(outcome: Outcome, activities: list[str], wakes: int, sleeps: int) -> None:
    kwh_per_watt = _STEP_MINUTES / 60 / 1000
    always_on = sum(_WATTS["busy" if each == "busy" else "idle"] for each in activities)
    outcome.always_on_kwh += always_on * kwh_per_watt
    outcome.saved_kwh += (always_on - sum(_WATTS[each] for each in activities)) * kwh_per_watt
    outcome.wakes += wakes
    outcome.sleeps += sleeps


def _conclude(outcome: Outcome, jobs: list[Job], tell: Callable[[str], None]) -> None:
    outcome.jobs_finished = sum(job.state is JobState.COMPLETED for job in jobs)
    outcome.saved_kwh, outcome.always_on_kwh = round(outcome.saved_kwh, 2), round(outcome.always_on_kwh, 2)
    longest_s = max((job.start_at or 0) - (job.submit_at or 0) for job in jobs)
    tell(
        f"{outcome.jobs_finished} of {outcome.jobs} jobs finished, after waiting {longest_s / 60:.0f} minutes at most. "
        f"{outcome.sleeps} sleeps, {outcome.wakes} wakes."
    )
    tell(
        f"Saved {outcome.saved_kwh} kWh of the {outcome.always_on_kwh} kWh that the cluster would use always on "
        f"({outcome.saved_kwh / outcome.always_on_kwh:.0%}), by modelled watts."
    )
