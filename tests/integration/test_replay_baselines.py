"""Published workloads, against the results of a simulator written apart from this one."""

import json

import pytest

from clues_engine.replay import setup
from clues_engine.replay.outcome import figures
from clues_engine.replay.scenario import Pool, Scenario
from clues_engine.replay.trace import read_trace
from tests.support import outside_data

TRACES = ("NASA-iPSC-1993-3.1-cln", "KTH-SP2-1996-2", "LLNL-Atlas-2006-2.1-cln", "CEA-Curie-2011-sample")


@pytest.mark.parametrize("name", TRACES)
def test_always_on_and_timeouts_agree_with_the_baselines_within_three_percent(name):
    base = json.loads(outside_data("cases", "replay", "baselines.json").read_text())[name]
    cluster = setup.Cluster(nodes=base["nodes"], cores_per_node=base["cores"])
    trace = read_trace(outside_data("traces", f"{name}.swf.gz"))
    scenario = Scenario(trace, [Pool(name=name, cluster=cluster, choice=setup.ALWAYS_ON)])
    assert scenario.jobs == base["jobs"]
    grid = base["timeout_spare_waste_delay_wait"]
    expected = {setup.timeout(*row[:2]): row[2:] for row in (grid[8], grid[30])}
    for choice, figures_then in {setup.ALWAYS_ON: base["always_on_waste_delay_wait"], **expected}.items():
        found = figures(scenario.run(choice))
        assert [found.waste_kwh, found.mean_boot_delay_s, found.mean_wait_s] == pytest.approx(figures_then, rel=0.03)
