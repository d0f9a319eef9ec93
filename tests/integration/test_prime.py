import json

import pytest
from msgspec.structs import replace

from clues_engine.cli import main
from clues_engine.control import observe
from tests.integration.test_slurm_commands import StandIn


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    StandIn(tmp_path)
    settings = "clues_power=wol clues_dry_run=true clues_delay_budget=1m clues_pool=all"
    (tmp_path / "hosts").write_text(f"[clues_nodes]\nn[1:2] {settings} clues_slurm_bin_dir={tmp_path}\n")
    rows = (f"{job} {job * 2000} 0 600 8 -1 -1 8 900 -1 1 1 1 -1 1 -1 -1 -1\n" for job in range(1, 101))
    (tmp_path / "past.swf").write_text("".join(rows))

    def run(*args):
        return main([*args, "-i", str(tmp_path / "hosts")]), *capsys.readouterr()

    return run


def test_primed_pool_forecasts_from_its_next_pass(run, tmp_path):
    code, _, error = run("prime", str(tmp_path / "past.swf"))
    assert code == 1 and "only a pass creates" in error
    run("reconcile")
    assert "still learning" in run("why", "n1")[1]
    assert json.loads(run("prime", str(tmp_path / "past.swf"), "--json")[1]) == {"jobs": {"all": 100}}
    assert "the forecast finds" in run("why", "n1")[1]


def test_pool_is_primed_though_its_first_host_shows_no_cpus(run, tmp_path, monkeypatch):
    run("reconcile")
    as_it_is = observe.observe

    def with_one_off(*arguments):
        outlook = as_it_is(*arguments)
        nodes = tuple(replace(node, cpus=0) if node.name == "n1" else node for node in outlook.snapshot.nodes)
        return replace(outlook, snapshot=replace(outlook.snapshot, nodes=nodes))

    monkeypatch.setattr(observe, "observe", with_one_off)
    assert json.loads(run("prime", str(tmp_path / "past.swf"), "--json")[1]) == {"jobs": {"all": 100}}
