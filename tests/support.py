"""What tests need from the machine, and what happens when it is not there or is busy."""

import csv
import json
import os
import shutil
import time
from pathlib import Path

import pytest

SEARCH_PATH = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/sbin"])


def unavailable(reason):
    """Skip, except under CI, where a missing program must not pass for a green run."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def need_programs(*names):
    if missing := [name for name in names if not shutil.which(name, path=SEARCH_PATH)]:
        unavailable(f"needs {', '.join(missing)}; `make test` as root on Debian 12 or 13 installs them")


def need_root():
    if os.geteuid() != 0:
        unavailable("needs root, to make network namespaces")


def outside_data(*parts):
    """A path in the optional folder of third-party captures that CLUES_TEST_DATA names."""
    root = os.environ.get("CLUES_TEST_DATA")
    for folder in ("", "data", "..") if root else ():
        if (path := Path(root, folder, *parts)).exists():
            return path
    return pytest.skip(f"set CLUES_TEST_DATA to a folder that holds {'/'.join(parts)}")


def known_samples(manager):
    """The outside captures of one manager, each with the counts that their index gives."""
    index = outside_data("SOURCES.tsv")
    rows = csv.DictReader(index.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    truths = {
        index.parent / row["file"]: json.loads(row["ground_truth"]) for row in rows if f"/{manager}/" in row["file"]
    }
    assert truths
    return truths


def eventually(predicate, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (result := predicate()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.02)
    return result


def stretched(seconds):
    """For a time-out that a test sits out, and that healthy work must also meet. It grows with the machine's load."""
    return round(seconds * min(4, max(1, os.getloadavg()[0] / len(os.sched_getaffinity(0)))), 1)


def process_state(pid):
    """The kernel's letter, or None once it is gone."""
    try:
        return Path(f"/proc/{int(pid)}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return None


def is_alive(pid):
    return process_state(pid) not in (None, "Z")


slow = pytest.mark.slow
