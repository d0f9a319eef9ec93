"""Output of PBS, Torque and LSF from other people's clusters, in the folder that CLUES_TEST_DATA names."""

from collections import Counter

import pytest

from clues_engine.lrms.saved import read_files
from tests.support import known_samples


def counts(snapshot):
    """PBS lists vnodes, which are merged into hosts. Held jobs are counted apart from those that are queued."""
    parts = [node.state for node in snapshot.nodes for _ in node.units or [node.name]]
    letters = [job.reason.partition(":")[0] for job in snapshot.jobs]
    return {
        "nodes": len(parts),
        "cpus": sum(node.cpus for node in snapshot.nodes),
        "jobs": len(snapshot.jobs),
        "pending": sum(job.state == "pending" and job.wait not in ("held", "dependency") for job in snapshot.jobs),
        "states": Counter(parts + letters),
        "version": snapshot.version,
    }


@pytest.mark.parametrize("manager", ["pbspro", "torque", "lsf"])
def test_every_sample_is_recognised_and_reads_to_its_known_counts(manager):
    for path, truth in known_samples(manager).items():
        found = counts(read_files(None, [path]))
        assert {key: found[key] for key in truth} == truth, path
