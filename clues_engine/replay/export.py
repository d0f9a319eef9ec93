"""A replay as two CSV files, in seconds from the first submission."""

from collections.abc import Sequence
from pathlib import Path

from clues_engine.replay.outcome import Run
from clues_engine.store.sheets import inert, write_sheet


def export(folder: Path, runs: Sequence[Run], node_names: Sequence[Sequence[str]]) -> None:
    zero = min(run.start for run in runs)

    def seconds(at: float) -> str:
        return f"{at - zero:.3f}".rstrip("0").rstrip(".")

    jobs = [row for run in runs for row in zip(run.jobs, run.allocated, run.starts, run.spread, strict=True)]
    job_rows = (
        (inert(job.name), *map(seconds, (job.submit, allocated, start, start + job.run_s)), count)
        for job, allocated, start, count in sorted(jobs, key=lambda row: row[0].submit)
    )
    write_sheet(folder / "jobs.csv", ("job", "submit", "allocated", "start", "end", "nodes"), job_rows)

    changes = [
        (at, state, nodes, names)
        for run, names in zip(runs, ([*map(inert, each)] for each in node_names), strict=True)
        for at, state, nodes in [(run.start, "on", list(range(len(names)))), *run.changes]
        if at <= run.end
    ]
    # The sort is stable, so a node that is off and booting at one moment keeps that order.
    changes.sort(key=lambda change: change[0])
    power_rows = (
        (time, names[node % len(names)], state)
        for at, state, nodes, names in changes
        for time in (seconds(at),)
        for node in nodes
    )
    write_sheet(folder / "power.csv", ("time", "node", "state"), power_rows)
