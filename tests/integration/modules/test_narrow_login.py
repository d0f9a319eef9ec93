"""The node role's sudo rule, from both ends. `clues-node` runs only inside the cage of test_node_sleep."""

import base64
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from clues_engine.model.site import Host, Power, SiteSettings, Sleep
from tests.integration.modules.harness import PATIENCE_S, import_plugin
from tests.integration.modules.test_node_sleep import MAC, OTHER_MAC, Node
from tests.support import need_programs, need_root

grant = import_plugin("module_utils.agent.grant")
narrow = import_plugin("plugin_utils.narrow")
programs = import_plugin("plugin_utils.node_program")

SUSPEND = {"method": "suspend", "wake": "wol", "mac": MAC}
GRANTED = grant.Grant("clues", programs.node_digest(), SUSPEND)
TERMS = {"terms": {"node": "n1"}, "force": False}


class Action:
    """Stands in for the action plugin, and for the node at the other end of its connection."""

    def __init__(self, granted=GRANTED, *, login="clues", check=False, reply=(0, '{"sent": true}', "")):
        text = granted if isinstance(granted, str | None) else json.dumps(granted._asdict())
        self._seen = f"Welcome\nclues-grant {login} {text}\n" if text else "Welcome\n"
        self._reply, self.sudoed, self.modules = reply, [], []
        self._task = SimpleNamespace(check_mode=check)
        self._connection = SimpleNamespace(become="sudo")
        self._connection.set_become_plugin = lambda plugin: setattr(self._connection, "become", plugin)

    def _low_level_execute_command(self, line, *, sudoable, in_data):
        assert not sudoable
        if line.startswith("sudo "):
            self.sudoed.append(line)
        return dict(zip(("rc", "stdout", "stderr"), self._reply if in_data else (0, self._seen, ""), strict=True))

    def _execute(self, module, _):
        self.modules.append((module.rpartition(".")[2], self._connection.become))
        return {"rc": 0, "stdout": ""}

    def calls(self, sleep=Sleep.SUSPEND, **variables):
        host = Host(name="n1", node_name="n1", power=Power.WOL, sleep=sleep, stops_itself=True)
        work = SimpleNamespace(hosts={"n1": host}, settings=SiteSettings(), hostnames={})
        work.actions = SimpleNamespace(lend={})
        hostvars = {"n1": {"clues_mac": MAC, **variables}}
        return import_plugin("plugin_utils.calls").Calls(work, hostvars, self._execute, narrow.NarrowLogin(self))


@pytest.mark.parametrize(("check", "verb"), [(True, "rehearse"), (False, "stop")])
def test_roles_account_starts_the_program_and_no_module(check, verb):
    node = Action(check=check)
    assert node.calls().sleep_node("n1").ok
    assert (node.sudoed, node.modules) == ([f"sudo -n /usr/local/sbin/clues-node {verb}"], [])


@pytest.mark.parametrize("other", [{"granted": None}, {"login": "admin"}, {"login": "root"}])
def test_any_other_login_runs_the_module_with_become(other):
    node = Action(**other)
    assert node.calls().sleep_node("n1").ok
    assert (node.sudoed, node.modules) == ([], [("node_sleep", "sudo")])


@pytest.mark.parametrize(
    ("granted", "now", "cause"),
    [
        (GRANTED, {"sleep": Sleep.POWEROFF}, "clues_sleep has changed"),
        (GRANTED, {"clues_mac": OTHER_MAC}, "clues_mac has changed"),
        (GRANTED._replace(sleep=SUSPEND | {"owner_load": 1}), {}, "clues_lend or clues_owner_load has changed"),
        (GRANTED._replace(sources="older"), {}, "of another release"),
        (GRANTED._replace(sleep=None), {}, "not set up to stop itself"),
        ("{cut short", {}, "not set up to stop itself"),
    ],
)
def test_node_that_is_out_of_step_is_sent_nothing(granted, now, cause):
    node = Action(granted)
    outcome = node.calls(**now).sleep_node("n1")
    assert cause in outcome.message and outcome.message.endswith(grant.RUN_AGAIN)
    assert (outcome.ok, outcome.sent, node.sudoed, node.modules) == (False, False, [], [])


@pytest.mark.parametrize(
    ("reply", "sent"), [((1, "", "sudo: a password is required"), False), ((137, "", "sudo: unable to resolve"), True)]
)
def test_only_sudos_refusal_proves_that_no_stop_was_sent(reply, sent):
    outcome = Action(reply=reply).calls().sleep_node("n1")
    assert (outcome.ok, outcome.sent) == (False, sent)


@pytest.mark.parametrize(("login", "become"), [("clues", None), ("admin", "sudo")])
def test_health_check_gets_no_root_as_the_roles_account(login, become):
    node = Action(login=login)
    assert node.calls(clues_health_check="true").check_node("n1").ok
    assert (node.sudoed, node.modules) == ([], [("command", become)])


def test_guard_starts_after_an_upgrade_but_not_on_a_node_that_was_no_workstation():
    desk = Action(GRANTED._replace(sources="older", lent_as="n1"), reply=(0, '{"error": null}', ""))
    assert not narrow.NarrowLogin(desk).instead_of(narrow.GUARD, TERMS).get("failed")
    assert desk.sudoed == ["sudo -n /usr/local/bin/clues-checkpoint guard"]
    assert grant.RUN_AGAIN in narrow.NarrowLogin(Action()).instead_of(narrow.GUARD, TERMS)["msg"]


@pytest.mark.parametrize("greeting", ["[]", '{"host": "n1"}'])
def test_logins_greeting_does_not_pass_for_a_guard_that_sudo_refused(greeting):
    desk = Action(GRANTED._replace(lent_as="n1"), reply=(1, greeting, "sudo: a password is required"))
    assert narrow.NarrowLogin(desk).instead_of(narrow.GUARD, TERMS).get("failed")


def test_owner_who_cannot_be_looked_for_is_a_refusal_that_sent_nothing(monkeypatch):
    def hang(_):
        raise subprocess.TimeoutExpired("loginctl", 5)

    sleeping = import_plugin("module_utils.sleeping")
    monkeypatch.setattr(sleeping, "against_sleep", hang)
    options = {"method": "suspend", "delay": 0, "hostnames": None, "unless_owner": True, "owner_load": 1}
    result = sleeping.go_to_sleep(options, check=True)
    assert result["failed"] and result["sent"] is False and "loginctl" in result["msg"]


def test_folder_that_others_can_write_is_found(tmp_path):
    open_to_others = import_plugin("module_utils.installation").open_to_others
    assert open_to_others(Path("/usr/bin/env")) is None
    tmp_path.chmod(0o777)
    assert open_to_others(tmp_path / "program") in (tmp_path, *tmp_path.parents)


@pytest.fixture
def installed(tmp_path):
    """The program finds the cage's fakes where it looks first, and its grant in an /etc of its own."""
    need_root()
    need_programs("unshare", "mount")
    node = Node(tmp_path)
    (tmp_path / "clues-node").write_bytes(base64.b64decode(programs.node_archive()))
    node.write("etc/clues-node.json", json.dumps(GRANTED._asdict()))
    node.write("bin/busctl", "#!/bin/sh\nexit 1")
    node.write("callers/systemctl", f"#!/bin/sh\necho CALLERS >> {tmp_path}/ran")
    setting = "set -e; hostname n1; mount --bind bin /usr/local/sbin; mount --bind etc /etc; PATH=$PWD/callers exec $@"

    def run(arguments, request):
        program = [sys.executable, "-IS", "clues-node", *arguments.split()]
        argv = [*node.cage(), "unshare", "--uts", "/bin/sh", "-c", setting, "sh", *program]
        done = subprocess.run(argv, input=json.dumps(request), capture_output=True, text=True, timeout=PATIENCE_S)
        return done.stdout + done.stderr, node.ran

    return run


def test_program_sleeps_as_the_role_said_whatever_the_caller_asks(installed):
    said, ran = installed("stop", {"hostnames": ["n1"], "method": "poweroff", "wake": "other", "delay": 3600})
    assert json.loads(said)["sent"] and ran == ["ethtool -s eth0 wol g", "systemctl suspend"]


@pytest.mark.parametrize(
    ("arguments", "asked", "words"),
    [
        ("rehearse", {"hostnames": ["n1"]}, "ready to suspend"),
        ("stop", {"hostnames": ["n2"]}, "not n2"),
        ("stop", {"hostnames": []}, "a list of hostnames"),
        ("stop", ["n1"], "a list of hostnames"),
        ("stop now", {"hostnames": ["n1"]}, "usage:"),
    ],
)
def test_program_changes_nothing_otherwise(installed, arguments, asked, words):
    said, ran = installed(arguments, asked)
    assert words in said and ran == []
