"""Output from other people's Kubernetes clusters and HTCondor pools, in the folder that CLUES_TEST_DATA names."""

import json

import pytest
from click.testing import CliRunner

from clues_engine.cli import clues
from tests.support import known_samples


def counts(shown):
    nodes, jobs = shown["nodes"], shown["jobs"]
    return {
        **dict.fromkeys(("nodes", "machines"), len(nodes)),
        **dict.fromkeys(("cpus", "slot_cpus"), sum(node["cpus"] for node in nodes)),
        "slots": sum(len(node["units"]) for node in nodes),
        "unschedulable": sum(node["closed"] for node in nodes),
        "jobs": len(jobs),
        "pending": sum(job["state"] == "pending" and job["wait"] != "held" for job in jobs),
    }


@pytest.mark.parametrize("manager", ["kubernetes", "htcondor"])
def test_every_sample_is_recognised_and_reads_to_its_known_counts(manager):
    for path, truth in known_samples(manager).items():
        shown = json.loads(CliRunner().invoke(clues, ["inspect", "--json", str(path)]).stdout)
        states, found = truth.pop("states"), counts(shown)
        keys = truth.keys() - {"top", "version"}
        assert {key: found[key] for key in keys} == {key: truth[key] for key in keys}, path
        if "nodes" in truth:
            assert sum(node["responding"] for node in shown["nodes"]) == states.get("Ready=True", 0), path
        elif "slots" in truth:
            assert any(node["busy"] for node in shown["nodes"]) == ("Claimed" in states), path
        else:
            assert sum(job["state"] == "running" for job in shown["jobs"]) == states.get("Running", states.get("2", 0))
