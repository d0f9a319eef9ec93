"""Input beyond each limit is refused by the real command, before it can use up memory or processor."""

import gzip
import resource
import subprocess
import sys

import pytest

from tests.support import slow

MEMORY_BYTES, CPU_S = 1 << 30, 20
SITE = "[clues_nodes]\nn1\n[clues_nodes:vars]\nclues_lrms=none\nclues_power=none\nclues_public_dir={0}/public\n"
JOB = "JobId={} JobName=a\n   JobState=PENDING\n\n"


def refusal(folder, *arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_S, CPU_S))

    (folder / "site.ini").write_text(SITE.format(folder))
    argv = [sys.executable, "-m", "clues_engine", *arguments]
    done = subprocess.run(argv, cwd=folder, preexec_fn=cap, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr[-1000:]
    return done.stderr


def test_range_of_a_billion_nodes_in_the_inventory(tmp_path):
    (tmp_path / "many.ini").write_text("[clues_nodes]\nn[1:999999999]\n")
    assert "the limit is 100,000" in refusal(tmp_path, "plan", "-i", "many.ini")


@slow
def test_ranges_that_are_too_many_nodes_only_together(tmp_path):
    (tmp_path / "many.ini").write_text("[clues_nodes]\n" + "".join(f"r{rack}n[1:90000]\n" for rack in range(100)))
    assert "the limit is 100,000" in refusal(tmp_path, "plan", "-i", "many.ini")


@slow
def test_listing_of_too_many_nodes(tmp_path):
    (tmp_path / "nodes").write_text("".join(f"NodeName=n{each} CoresPerSocket=4\n" for each in range(100_001)))
    assert "the limit is 100,000" in refusal(tmp_path, "inspect", "nodes")


@slow
def test_listing_of_too_many_jobs(tmp_path):
    (tmp_path / "jobs").write_text("".join(map(JOB.format, range(1, 1_000_002))))
    assert "more than 1,000,000 jobs" in refusal(tmp_path, "inspect", "jobs")


@slow
def test_trace_of_too_many_rows(tmp_path):
    rows = gzip.compress(b"1 0 5 60 4 -1 -1 4 900 -1 1 1 1 -1 1 -1 -1 -1\n" * 100_000)
    (tmp_path / "trace.swf.gz").write_bytes(rows * 101)
    assert "10,000,000 rows at most" in refusal(tmp_path, "replay", "trace.swf.gz", "--nodes=4")


@slow
def test_graph_of_too_many_tasks(tmp_path):
    (tmp_path / "graph.yml").write_text("tasks:\n" + "".join(f"- {{id: t{n}, time: 1}}\n" for n in range(1_000_000)))
    assert "more than 100,000 tasks" in refusal(tmp_path, "graph", "plan", "graph.yml", "-i", "site.ini")


@pytest.mark.parametrize(
    ("requirement", "words"),
    [("mem>1 && " * 10_000 + "1", "4096 bytes"), ("(" * 2000 + "1" + ")" * 2000, "50 deep")],
    ids=["long", "deep"],
)
def test_requirement_string_that_is_too_long_or_too_deep(tmp_path, requirement, words):
    assert words in refusal(tmp_path, "hosts", "-i", "site.ini", "-R", requirement)
