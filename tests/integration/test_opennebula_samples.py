"""OpenNebula's output from other people's clouds, in the folder that CLUES_TEST_DATA names."""

from collections import Counter

from clues_engine.lrms.saved import read_files
from tests.support import known_samples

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
    truths = known_samples("opennebula")
    snapshots = {path: read_files(None, [path]) for path in truths}
    assert {path: counts(each) for path, each in snapshots.items()} == truths
    assert all(each.blind for each in snapshots.values())
