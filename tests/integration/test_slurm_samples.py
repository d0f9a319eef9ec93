"""Output saved on other people's clusters, from the folder that CLUES_TEST_DATA names."""

from collections import Counter

from clues_engine.lrms.slurm import read_capture, read_files
from tests.support import known_samples, outside_data

# The index counts lines that start with NodeName=, and so misses this file's indented second node.
CORRECTIONS = {"scontrol-nodes-20.11-mila.txt": {"nodes": 5, "cpus": 400, "states": {"MIXED": 5}}}


def counts(snapshot, truth):
    kind = next(kind for kind in ("jobs", "nodes", "partitions", "reservations") if kind in truth)
    records = getattr(snapshot, kind)
    return {
        kind: len(records),
        "states": Counter(record.state.upper() for record in records),
        "pending": sum(job.state == "pending" for job in snapshot.jobs),
        "cpus": sum(node.cpus for node in snapshot.nodes),
        "gpu_nodes": sum(any(gres.name == "gpu" for gres in node.gres) for node in snapshot.nodes),
        "version": snapshot.version,
    }


def test_every_sample_reads_to_its_known_counts():
    for path, known in known_samples("slurm").items():
        truth = known | CORRECTIONS.get(path.name, {})
        truth.pop("groups", None)
        if "states" in truth:
            truth["states"] = {state.upper(): count for state, count in truth["states"].items()}
        snapshot = read_files([path])
        found = counts(snapshot, truth)
        assert {key: found[key] for key in truth} == truth, path.name
        assert all(node.condition != "unrecognised" for node in snapshot.nodes), path.name


def test_text_and_json_of_one_moment_give_the_same_requests():
    folders = sorted(outside_data("lrms").glob("slurm-lab-*/*"))
    assert folders
    for folder in folders:
        snapshot = read_capture(folder).snapshot
        in_text = {job.id: job.request for job in read_files([folder / "scontrol-jobs.txt"]).jobs}
        assert not snapshot.blind, folder
        assert [job.request for job in snapshot.jobs] == [in_text[job.id] for job in snapshot.jobs], folder
