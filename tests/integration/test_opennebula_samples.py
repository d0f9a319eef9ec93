"""OpenNebula's output from other people's clouds, in the folder that CLUES_TEST_DATA names."""

import csv
import json
from collections import Counter

from clues_engine.lrms.saved import read_files
from tests.support import outside_data

HOST_CODES = {"INIT": "0", "MONITORED": "2", "DISABLED": "4"}
VM_CODES = {"PENDING": "1", "ACTIVE": "3", "FAILED": "7"}


def counts(snapshot):
    nodes, jobs = snapshot.nodes, snapshot.jobs
    if nodes:
        states = Counter(HOST_CODES[node.state] for node in nodes)
        return {"nodes": len(nodes), "cpus": sum(node.cpus for node in nodes), "states": states}
    states = Counter(VM_CODES[job.reason] for job in jobs)
    return {"jobs": len(jobs), "pending": sum(job.state == "pending" for job in jobs), "states": states}


def test_every_sample_reads_to_its_known_counts_and_is_blind_alone():
    index = outside_data("SOURCES.tsv")
    rows = csv.DictReader(index.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    truths = {row["file"]: json.loads(row["ground_truth"]) for row in rows if "/opennebula/" in row["file"]}
    snapshots = {name: read_files(None, [index.parent / name]) for name in truths}
    assert truths and {name: counts(each) for name, each in snapshots.items()} == truths
    assert all(each.blind for each in snapshots.values())
