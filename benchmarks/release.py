"""CPU time saved in the lab by a release, by the naive rule, and by saving everything at once. Needs root.

    .venv/bin/python benchmarks/release.py [--seed N]

Each contender gets the same jobs afresh, behind the same shaped link. Only the choice of what to start differs.
Exits 1 unless ours saves most, and every machine is free in time.
"""

import argparse
import json
import random
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from clues_engine.checkpoint.dispatch import NO_TIME, Dispatcher
from clues_engine.checkpoint.problem import Bandwidth

DESKS, JOBS, MBIT, DELAY_S = 4, 16, 40, 60


class OneByOne(Dispatcher):
    """Most CPU time first, passing over what would not fit."""

    def decide(self, now):
        mb_s = self._bandwidth.aggregate_mb_s[0]
        for name, image in sorted(self._waiting.items(), key=lambda each: -each[1].unsaved_cpu_s):
            if self._writers:
                break
            if image.size_mb <= mb_s * (self._until[name] - now):
                self._writers[name] = self._waiting.pop(name)
                return [name], []
            self._give_up([name], NO_TIME)
        return [], []

    def progress(self, *_):
        pass


class AllAtOnce(OneByOne):
    def decide(self, now):
        names = list(self._waiting)
        self._writers |= {name: self._waiting.pop(name) for name in names}
        return names, []


CONTENDERS = {"planned": Dispatcher, "one by one": OneByOne, "all at once": AllAtOnce}


def release(inventory, contender):
    """Runs on the lab's head."""
    import msgspec

    from clues_engine.control.errands.links import Links
    from clues_engine.control.errands.release import Releasing
    from clues_engine.control.errands.sending import work_for
    from clues_engine.model.errand import Release
    from clues_engine.site import cache
    from clues_engine.site.source import Source

    site = cache.load(Source(inventories=(inventory,))).site
    deadlines = {host.name: time.time() + DELAY_S for host in site.hosts if host.lending}
    dispatcher = CONTENDERS[contender](
        Bandwidth(aggregate_mb_s=site.settings.checkpoint_bandwidth), site.settings.checkpoint_margin
    )
    with Links(lambda host, command: ["ssh", host, *command]) as links:
        done = Releasing(work_for(site, deadlines, Release(deadlines=deadlines)), deadlines, links, dispatcher).run()
    print(msgspec.json.encode(done).decode())


def contest(office, contender, shapes):
    from tests.lab.checkpoints import solver_line

    lab = office.lab
    lab.run("scontrol", "update", f"nodename={','.join(office.desks)}", "state=resume", check=False)
    lines = (
        solver_line(memory_mb=mb, steps=10, step_s=cpu_s / 5, busy=1, gate=lab.dir / "never") for mb, cpu_s in shapes
    )
    jobs = [office.start(office.desks[number % DESKS], line) for number, line in enumerate(lines)]
    office.wait_until_half_done(jobs)
    done = json.loads(
        lab.run(sys.executable, Path(__file__).resolve(), "--release", office.inventory, contender).stdout
    )
    lab.run("scancel", *jobs)
    saved = [job for job in done["jobs"] if job["outcome"] == "saved"]
    saved_s, lost_s = (sum(job[key] or 0 for job in done["jobs"]) for key in ("saved_cpu_s", "lost_cpu_s"))
    spare_s = min(host["deadline_at"] - (host["free_at"] or float("inf")) for host in done["hosts"].values())
    print(
        f"{contender}: {len(saved)} of {JOBS} jobs, {saved_s:.1f} of {saved_s + lost_s:.1f} CPU s "
        f"({saved_s / (saved_s + lost_s):.0%}); the last machine free {spare_s:.1f} s before the deadline",
        flush=True,
    )
    return saved_s / (saved_s + lost_s), spare_s


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--release", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.release:
        return release(*options.release)
    from tests.lab import checkpoints
    from tests.lab.office import PARTITIONS, SLURM, Office, office_nodes
    from tests.lab.rig import Lab

    chance = random.Random(options.seed)
    shapes = [(min(120, round(chance.lognormvariate(3.3, 0.8))), chance.uniform(0.5, 4)) for _ in range(JOBS)]
    with Lab(office_nodes(DESKS), slurm_conf=SLURM, partitions=PARTITIONS) as lab:
        office = Office(lab)
        checkpoints.shape_link(lab, MBIT)
        curve = json.loads(office.checkpoint("calibrate", "--json", "--size=15M", "--writers=4", timeout=300).stdout)
        office.lend_until(time.time() + 7200, clues_checkpoint_bandwidth=curve["aggregate_mb_s"])
        print(f"{sum(mb for mb, _ in shapes)} MB of jobs; the store takes {curve['aggregate_mb_s']} MB/s", flush=True)
        (ours, *others), spares = zip(*(contest(office, name, shapes) for name in CONTENDERS), strict=True)
    return ours <= max(others) or min(spares) < 0


if __name__ == "__main__":
    sys.exit(main())
