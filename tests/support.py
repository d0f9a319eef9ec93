"""What tests need from the machine, and what happens when it is not there."""

import os
import shutil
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


slow = pytest.mark.slow
