import json
import shlex

import pytest

from clues_engine.cli import main
from tests.integration.report.recorded import Recorded


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.fixture
def site(tmp_path, monkeypatch):
    """It stands in for any inventory, which spares each test Ansible's start."""
    recorded = Recorded(tmp_path)
    monkeypatch.setattr("clues_engine.site.cache.load", lambda source: recorded)
    return recorded


@pytest.fixture
def run(capsys):
    return lambda line: (main(shlex.split(line)), *capsys.readouterr())


@pytest.fixture
def ask(run):
    def ask(line="report"):
        code, out, err = run(f"{line} --json")
        assert code == 0, err
        return json.loads(out)

    return ask
