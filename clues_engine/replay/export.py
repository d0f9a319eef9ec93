"""A replay as two CSV files, in seconds from the first submission."""

import csv
from collections.abc import Sequence
from pathlib import Path

from clues_engine.replay.outcome import Run


def export(folder: Path, runs: Sequence[Run], node_names: Sequence[Sequence[str]]) -> None:
    zero = min(run.start for run in runs)

    def seconds(at: float) -> str:
        return f"{at - zero:.3f}".rstrip("0").rstrip(".")

    with (folder / "jobs.csv").open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(("job", "submit", "allocated", "start", "end", "nodes"))
        jobs = [row for run in runs for row in zip(run.jobs, run.allocated, run.starts, run.spread, strict=True)]
        for job, allocated, start, count in sorted(jobs, key=lambda row: row[0].submit):
            rows.writerow((job.name, *map(seconds, (job.submit, allocated, start, start + job.run_s)), count))

    changes = [
        (at, state, nodes, names)
        for run, names in zip(runs, node_names, strict=True)
        for at, state, nodes in [(run.start, "on", list(range(len(names)))), *run.changes]
        if at <= run.end
    ]
    # The sort is stable, so a node that is off and booting at one moment keeps that order.
    changes.sort(key=lambda change: change[0])
    with (folder / "power.csv").open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(("time", "node", "state"))
        for at, state, nodes, names in changes:
            time, size = seconds(at), len(names)
            rows.writerows([(time, names[node % size], state) for node in nodes])
