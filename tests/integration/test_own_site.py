"""The example connector, hooks and requests, through the real command and real Ansible."""

import json
import sys
from xml.etree import ElementTree

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from clues_engine.cli import main
from tests.integration.folder_site import CHECKOUT, FolderSite
from tests.support import slow

TASKS = """
- name: Leave a note
  ansible.builtin.copy:
    content: "{{ clues_hook.event }} {{ clues_hook.arguments | join('|') }} {{ word | default('') }}"
    dest: "FOLDER/{{ clues_hook.event }}-{{ inventory_hostname }}"
- name: Refuse
  ansible.builtin.fail: {msg: a backup is running}
  when: inventory_hostname == 'n1'
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "tasks.yml").write_text(TASKS.replace("FOLDER", str(tmp_path)))
    return FolderSite(tmp_path)


@pytest.fixture
def run(site, capsys):
    def run(command, *args):
        return main([command, "-i", str(site.inventory), *args]), *capsys.readouterr()

    return run


@pytest.mark.parametrize("door", ["clues", pytest.param("playbook", marks=slow)])
def test_task_file_with_a_vaulted_variable_vetoes_one_sleep_and_a_command_hears_of_both(site, tmp_path, door):
    (tmp_path / "key").write_text("sesame")
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/all.yml").write_bytes(VaultLib().encrypt("word: hidden", VaultSecret(b"sesame")))
    site.configure(
        clues_hook_pre_poweroff=str(tmp_path / "tasks.yml"),
        clues_hook_post_poweroff=["sh", "-c", 'echo "$CLUES_HOOK $*" >> heard', "hook"],
        clues_hook_directory=str(tmp_path),
    )
    vault = ("--vault-password-file", tmp_path / "key")
    done = site.clues("reconcile", *vault) if door == "clues" else site.playbook(*vault)
    assert done.returncode and "a backup is running" in done.stdout + done.stderr
    assert (site.having("alive"), site.having("closed")) == ({"n1"}, {"n2"})
    assert (tmp_path / "pre_poweroff-n2").read_text() == "pre_poweroff n2 hidden"
    assert sorted((tmp_path / "heard").read_text().splitlines()) == ["post_poweroff n1 0 None", "post_poweroff n2 1 n2"]


@pytest.mark.parametrize("kind", ["command", pytest.param("tasks", marks=slow)])
def test_pre_sleep_hook_that_hangs_is_ended_and_keeps_the_node_awake(site, tmp_path, kind):
    (tmp_path / "tasks.yml").write_text("- ansible.builtin.command: sleep 600")
    hook = ["sh", "-c", "sleep 600"] if kind == "command" else str(tmp_path / "tasks.yml")
    site.configure(clues_hook_pre_poweroff=hook, clues_hook_timeout=1 if kind == "command" else 10)
    done = site.clues("reconcile")
    assert done.returncode == 1 and "did not finish within" in done.stderr
    assert (site.having("alive"), site.having("closed")) == ({"n1", "n2"}, set())


def test_request_wakes_a_node_and_its_words_reach_the_hook_as_text(site, run, tmp_path):
    for name in site.names:
        (tmp_path / "nodes" / name / "alive").unlink()
        (tmp_path / "nodes" / name / "closed").write_text("clues: asleep")
    site.configure(clues_hook_request=str(tmp_path / "tasks.yml"), clues_public_dir=str(tmp_path / "public"))
    assert run("reconcile")[0] == 0
    wanted = "hname==n2 && model!='{{ 7*7 }}'"
    number = run("req_create", "-c", "2", "-m", "0", "-r", wanted)[1].strip()
    assert run("req_wait", number, "0.1")[0] == 1
    assert [site.clues("reconcile").stderr for _ in range(2)] == ["", ""]
    assert (site.having("alive"), site.having("closed")) == ({"n2"}, {"n1"})
    assert (tmp_path / "request-localhost").read_text() == f"request {number}|2|0|1|1|{wanted} "
    assert run("reconcile")[0] == run("req_wait", number)[0] == 0
    assert [each["nodes"] for each in json.loads(run("req_get", "--json")[1])["requests"]] == [["n2"]]


def test_the_originals_verbs_tell_of_a_node(site, run, tmp_path):
    (tmp_path / "nodes/n1/running/7").write_text("1")
    assert "holds work" in run("shownode", "n1")[1]
    assert json.loads(run("nodeinfo", "n1")[1])["nodes"]["n1"]["reason"] == "busy"
    assert ElementTree.fromstring(run("nodeinfo", "-x", "n1")[1]).findtext("node[@name='n1']/reason") == "busy"


def test_node_without_a_power_address_is_reported_and_the_rest_are_planned_for(site, run):
    site.configure(clues_power="{{ 'ipmi' if inventory_hostname == 'n1' else 'command' }}")
    code, out, _ = run("plan", "--json")
    plan = json.loads(out)
    assert (code, plan["sleep"], plan["nodes"]["n1"]["reason"]) == (0, ["n2"], "misconfigured")
    assert "clues_bmc_address" in plan["warnings"][0]


def test_connector_may_be_a_python_entry_point(site, tmp_path, monkeypatch):
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text("[clues.lrms]\nmine = mine:connector\n")
    (tmp_path / "mine.py").write_text(
        f"import folders, pathlib\nconnector = lambda request: folders.answer(pathlib.Path({str(tmp_path)!r}), request)"
    )
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{CHECKOUT}/inventory/own")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    site.configure(clues_lrms="mine", clues_lrms_commands={"other": [sys.executable]})
    (tmp_path / "nodes/n2/running/7").write_text("1")
    assert json.loads(site.clues("plan", "--json").stdout)["sleep"] == ["n1"]
