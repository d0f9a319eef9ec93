import subprocess

import pytest

from clues_engine.sharing.graphs.journal import Attempt, Journal


@pytest.mark.parametrize(("status", "runs"), [(0, 1), (3, 2)])
def test_requeued_job_repeats_its_command_only_if_that_had_not_succeeded(tmp_path, status, runs):
    attempt = Attempt(task="a", digest="d", token="t", in_slurm=True)
    with Journal(tmp_path / "run") as journal:
        argv = journal.wrapped(attempt, ["sh", "-c", f"echo ran; exit {status}"])
        ends = [subprocess.run(argv, capture_output=True, text=True, timeout=20, check=False) for _ in range(2)]
        assert [(each.returncode, each.stderr) for each in ends] == [(status, "")] * 2
        assert ("".join(each.stdout for each in ends), journal.trace(attempt).status) == ("ran\n" * runs, status)
