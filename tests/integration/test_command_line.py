"""What a user of the command meets, short of a real cluster."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from clues_engine import __version__
from clues_engine.cli import clues, main
from clues_engine.model.reasons import JobReason, Reason
from clues_engine.model.state import Phase
from tests.integration.test_slurm_commands import StandIn
from tests.support import outside_data
from tests.unit.slurm.samples import job, node

CHECKOUT = Path(__file__).resolve().parents[2]
LONG_AGO = "2020-01-01T00:00:00"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    settings = f"clues_power=command clues_power_on_command=true clues_dry_run=true clues_slurm_bin_dir={folder}"
    (folder / "hosts").write_text(f"[clues_nodes]\nn[1:2] {settings}\n")
    return folder


@pytest.fixture
def slurm(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.delenv("CLUES_DEBUG", raising=False)
    slurm = StandIn(folder)
    reason = f"\n   Reason=[bold]fan\x1b[2J [root@{LONG_AGO}]"
    slurm.says(nodes=node("n1", last_busy=LONG_AGO) + node("n2", state="IDLE+DRAIN", free=reason))
    return slurm


@pytest.fixture
def run(slurm, capsys):
    def run(command, *args):
        code = main([command, "-i", str(slurm.folder / "hosts"), *args])
        return code, *capsys.readouterr()

    return run


def test_plan_names_a_reason_for_every_node_and_creates_no_store(run, tmp_path):
    code, out, _ = run("plan", "--json")
    plan = json.loads(out)
    assert (code, plan["wake"], plan["sleep"]) == (0, [], ["n1"])
    assert {name: each["reason"] for name, each in plan["nodes"].items()} == {"n1": "idle", "n2": "not_ours"}
    assert list(tmp_path.iterdir()) == []


def test_other_peoples_words_stay_text_in_the_terminal(run):
    _, out, _ = run("why", "n2")
    assert "[bold]fan" in out and "\x1b" not in out


def test_status_shows_what_the_store_knows_while_the_scheduler_is_down(run, slurm):
    assert run("reconcile")[0] == run("disable", "n1")[0] == 0
    slurm.does(config="echo 'Unable to contact slurm controller' >&2; exit 1")
    assert run("reconcile", "--quiet")[:2] == (1, "")
    code, out, err = run("status", "--json")
    status = json.loads(out)
    assert code == 1 and "Unable to contact" in err and "Unable to contact" in status["last_pass"]["error"]
    assert (status["nodes"]["n1"]["enabled"], status["nodes"]["n2"]["phase"]) == (False, "foreign")


def test_order_in_a_dry_run_touches_nothing_and_says_so(run, slurm):
    code, _, err = run("poweroff", "n1")
    assert code == 1 and "clues_dry_run is on" in err
    assert "update" not in (slurm.folder / "calls").read_text()


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["why", "n11"], "did you mean n"),
        (["why"], "--job"),
        (["why", "--job", "77"], "no job 77"),
        (["poweron", "n[1-999999999]"], "the limit is"),
        (["disable", "n[2-"], "n[2-"),
        (["reconcile", "--watch", "--interval", "soon"], "30m"),
        (["plan", "--from", os.path.dirname(__file__)], "scontrol"),  # noqa: PTH120
    ],
)
def test_bad_input_gets_one_message_and_exit_2(run, args, words):
    code, out, err = run(*args)
    assert (code, out, len(err.splitlines())) == (2, "", 1) and words in err


def test_inspect_always_has_both_keys(tmp_path, capsys):
    (tmp_path / "saved").write_text(job(7))
    assert main(["inspect", "--lrms", "slurm", str(tmp_path / "saved"), "--json"]) == 0
    seen = json.loads(capsys.readouterr().out)
    assert (seen["nodes"], seen["partitions"], seen["reservations"]) == ([], [], [])
    assert [(each["id"], each["state"]) for each in seen["jobs"]] == [("7", "pending")]


def test_planning_from_a_capture_loads_neither_ansible_nor_the_database(slurm, tmp_path):
    (tmp_path / "scontrol-nodes.txt").write_text(node("n1"))
    script = "import sys; from clues_engine.cli import main; assert not main(sys.argv[1:]); print(*sys.modules)"
    argv = [sys.executable, "-c", script, "plan", "-i", slurm.folder / "hosts", "--from", tmp_path]
    loaded = subprocess.run(argv, capture_output=True, text=True, check=True).stdout.split()
    assert "clues_engine.power.decide" in loaded and not {"ansible", "sqlalchemy", "rich"} & set(loaded)


@pytest.mark.parametrize(
    ("inventory", "words"),
    [
        ("[compute]\nn1\n", "no hosts in the group clues_nodes"),
        ("[clues_nodes]\nn1 clues_idle_tme=5m\n", "did you mean clues_idle_time"),
        ("[clues_nodes]\nn1\n[clues_nodes:vars\nclues_dry_run=true\n", "could not parse"),
    ],
)
def test_playbook_refuses_a_wrong_inventory(tmp_path, inventory, words):
    (tmp_path / "hosts.ini").write_text(inventory)
    argv = [sys.executable, "-m", "ansible.cli.playbook", "-i", "hosts.ini", CHECKOUT / "playbooks" / "reconcile.yml"]
    environment = os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")}
    finished = subprocess.run(
        argv, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert finished.returncode == 2 and words in finished.stdout
    assert not (tmp_path / "state").exists()


def test_collection_has_the_engines_version():
    assert (
        f"version: {__version__}\n"
        in (CHECKOUT / "collections/ansible_collections/clues/energy/galaxy.yml").read_text()
    )


def test_manual_names_every_command_option_phase_and_reason():
    manual = "".join(page.read_text() for page in (CHECKOUT / "docs").glob("*.md"))
    clues.list_commands(None)
    flags = {max(each.opts, key=len) for command in clues.commands.values() for each in command.params}
    names = [*(f"`{word}`" for word in (*Reason, *JobReason, *Phase)), *(f"clues {name}" for name in clues.commands)]
    assert [name for name in (*names, *(flag for flag in flags if flag.startswith("--"))) if name not in manual] == []


def test_situations_saved_from_real_slurm_are_decided_right(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "XDG_CACHE_HOME": str(tmp_path)}
    check = outside_data("cases", "slurm", "check.py")
    finished = subprocess.run([sys.executable, check], env=environment, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout
