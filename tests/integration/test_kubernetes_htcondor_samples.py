"""Output from other people's Kubernetes clusters and HTCondor pools, in the folder that CLUES_TEST_DATA names."""

import csv
import json

import pytest
from click.testing import CliRunner

from clues_engine.cli import clues
from tests.support import outside_data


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
    index = outside_data("SOURCES.tsv")
    with index.open() as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        truths = {row["file"]: json.loads(row["ground_truth"]) for row in rows if f"/{manager}/" in row["file"]}
    assert truths
    for name, truth in truths.items():
        shown = json.loads(CliRunner().invoke(clues, ["inspect", "--json", str(index.parent / name)]).stdout)
        states, found = truth.pop("states"), counts(shown)
        keys = truth.keys() - {"top", "version"}
        assert {key: found[key] for key in keys} == {key: truth[key] for key in keys}, name
        if "nodes" in truth:
            assert sum(node["responding"] for node in shown["nodes"]) == states.get("Ready=True", 0), name
        elif "slots" in truth:
            assert any(node["busy"] for node in shown["nodes"]) == ("Claimed" in states), name
        else:
            assert sum(job["state"] == "running" for job in shown["jobs"]) == states.get("Running", states.get("2", 0))
