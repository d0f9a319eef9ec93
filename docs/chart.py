"""Draws the README's chart: `make chart`. It needs the NASA log, in `traces` under CLUES_TEST_DATA."""

import os
import sys
from pathlib import Path

from msgspec.structs import replace

from clues_engine.cli.replay_facts import replay_facts
from clues_engine.model.site import SiteSettings
from clues_engine.replay import setup
from clues_engine.replay.scenario import Pool, Scenario
from clues_engine.replay.trace import read_trace
from clues_engine.report.page import figure
from clues_engine.report.reckoning import Reckoning

LOG, NODES, DAYS = "NASA-iPSC-1993-3.1-cln.swf.gz", 128, 14
CAPTION = (
    "The first two weeks of the NASA Ames iPSC/860 log (1993), replayed with a 30-minute timeout. Watts are modelled."
)


def draw(path: Path, nodes: int) -> str:
    trace = read_trace(path)
    jobs = [job for job in trace.jobs if job.submit < trace.jobs[0].submit + DAYS * 86400]
    pool = Pool(name="all", cluster=setup.Cluster(nodes=nodes), choice=setup.timeout(setup.USUAL_IDLE_TIME_S))
    scenario = Scenario(replace(trace, jobs=jobs), [pool])
    facts = replay_facts(scenario, scenario.run(record=True))
    return figure(Reckoning(facts, SiteSettings(), trace.zone).report(), trace.zone, CAPTION)


if __name__ == "__main__":
    root = os.environ.get("CLUES_TEST_DATA", ".")
    if not (logs := [path for folder in ("", "data") if (path := Path(root, folder, "traces", LOG)).exists()]):
        sys.exit(f"set CLUES_TEST_DATA to a folder that holds traces/{LOG}, from the Parallel Workloads Archive")
    Path(__file__).with_name("report.svg").write_text(draw(logs[0], NODES), encoding="utf-8")
