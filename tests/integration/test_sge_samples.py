"""Grid Engine's output from other people's clusters, in the folder that CLUES_TEST_DATA names."""

from clues_engine.lrms.saved import read_files
from clues_engine.model.job import Wait
from tests.support import known_samples, outside_data


def counts(snapshot):
    nodes = snapshot.nodes
    return {
        "hosts": len(nodes),
        "hosts_without_global": len(nodes),
        "num_proc": sum(node.cpus for node in nodes),
        "hosts_no_load": sum(not node.responding for node in nodes),
        "queue_instances": sum(len(node.units) for node in nodes),
        "slots_used": sum(node.used_cpus for node in nodes),
        "job_numbers": len({job.array_id or job.id for job in snapshot.jobs}),
        "pending_entries": sum(job.state == "pending" for job in snapshot.jobs),
    }


def test_every_sample_reads_to_its_known_counts():
    for path, truth in known_samples("sge").items():
        found = counts(read_files(None, [path]))
        # The others count lines of the listing, which are merged into hosts and jobs.
        keys = truth.keys() - {"slots_total", "queue_states", "job_entries"}
        assert {key: found[key] for key in keys} == {key: truth[key] for key in keys}, path


def test_each_listing_of_one_moment_reads_alone_and_agrees_with_the_whole():
    folders = sorted(path for path in outside_data("lrms").glob("sge-lab-*/*") if path.is_dir())
    assert folders
    for folder in folders:
        whole = read_files(None, [folder])
        assert not whole.blind, folder
        for path in folder.iterdir():
            alone = counts(read_files(None, [path]))
            if path.name.startswith("qstat"):
                assert alone["job_numbers"] == counts(whole)["job_numbers"], path
            if alone["queue_instances"]:
                assert alone["slots_used"] == counts(whole)["slots_used"], path


def test_job_that_was_early_when_it_was_saved_stays_so():
    jobs = read_files(None, [outside_data("lrms", "sge-lab-8.1.9", "02-mixed-pending")]).jobs
    assert [job.id for job in jobs if job.wait is Wait.BEGIN_TIME] == ["5"]
