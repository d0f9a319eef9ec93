import fcntl
import json
import os
import signal

import pytest

from tests.integration.modules.harness import flags, run_module, run_node, run_task
from tests.support import stretched


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sh(script):
    return ["/bin/sh", "-c", script]


OUTLET = {
    "on_command": sh("touch $CLUES_NODE.on; echo clicked"),
    "off_command": sh("rm $CLUES_NODE.on"),
    "status_command": sh("test -e $CLUES_NODE.on"),
}


def power(state, node=OUTLET, **args):
    return run_node("command_power", node, state=state, **args)


def test_command_runs_only_when_the_state_differs(tmp_path):
    assert flags(power("on", check=True)) == {"ok", "changed"}
    result = power("on")
    assert (flags(result), result["rc"], result["output"]) == ({"ok", "changed", "sent", "powered"}, 0, "clicked\n")
    assert flags(power("on")) == {"ok", "powered"}
    assert flags(power("off")) == {"ok", "changed", "sent"}


def test_without_a_status_command_it_always_runs_and_power_is_unknown():
    result = power("on", {"on_command": "true"}, wait=60)
    assert (flags(result), result["powered"]) == ({"ok", "changed", "sent"}, None)


def test_string_is_split_but_never_given_to_a_shell():
    assert power("on", {"on_command": "echo 'a  b' $HOME; `id` > x"})["output"] == "a  b $HOME; `id` > x\n"


def test_command_that_fails_once_is_retried():
    assert power("on", {"on_command": sh("test -e tried || { touch tried; exit 7; }")})["ok"]


def test_failure_records_exit_status_and_bounded_output_with_secrets_masked(tmp_path):
    script = 'echo >> tries; seq 100000; echo "denied: $TOKEN" >&2; exit 3'
    result = power("on", {"on_command": sh(script), "environment": {"TOKEN": "hunter2", "OUTLET": 3}})
    assert (flags(result), result["rc"], len(result["output"])) == ({"changed", "sent"}, 3, 4000)
    assert result["msg"] == "power-on failed: on_command exited with 3: denied: ********"
    assert "hunter2" not in result["output"]
    assert (tmp_path / "tries").read_text() == "\n\n"


def test_failed_command_that_reached_the_state_is_success():
    result = power("on", {**OUTLET, "on_command": sh("touch n1.on; exit 9")})
    assert (flags(result), result["rc"]) == ({"ok", "changed", "sent", "powered"}, 9)


def test_timeout_kills_the_whole_process_group(tmp_path):
    result = power("on", {"on_command": sh("flock -s held sleep 600 & wait")}, timeout=stretched(0.5))
    assert (flags(result), result["rc"]) == ({"changed", "sent"}, None)
    assert "timed out" in result["msg"]
    with (tmp_path / "held").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # would block while a grandchild lived


def test_daemon_started_by_a_command_is_neither_awaited_nor_killed(tmp_path):
    result = power("on", {"on_command": sh("sleep 600 & echo $!")})
    os.kill(int(result["output"]), signal.SIGKILL)
    assert result["ok"]


def test_force_waits_for_a_slow_shutdown_and_then_does_not_cut(tmp_path):
    status = sh("test -e asked || exit 0; echo >> polls; test $(wc -l < polls) -lt 3")
    node = {"off_command": "touch asked", "status_command": status, "force_off_command": "touch cut"}
    assert flags(power("off", node, force=True, wait=60)) == {"ok", "changed", "sent"}
    assert not (tmp_path / "cut").exists()


def test_force_cuts_a_node_that_is_still_on_after_the_wait(tmp_path):
    (tmp_path / "n1.on").touch()
    result = power("off", {**OUTLET, "off_command": "true", "force_off_command": "rm n1.on"}, force=True, wait=0.3)
    assert flags(result) == {"ok", "changed", "sent"}
    assert result["msg"] == "off_command succeeded; not off after 0.3 s; force_off_command succeeded"


def test_force_does_not_cut_a_node_that_could_not_be_asked_gracefully(tmp_path):
    node = {"off_command": "./mistyped", "status_command": "true", "force_off_command": "touch cut"}
    assert flags(power("off", node, force=True)) == {"powered"}
    assert not (tmp_path / "cut").exists()


def test_worker_that_outlives_a_killed_module_sends_nothing(tmp_path):
    # The status command kills the module, whose id the wrapper noted, and then reports the node as on.
    status = sh("read -r module < pid; kill -9 $module; while kill -0 $module; do sleep 0.05; done")
    # Workers inherit the lock, so the second flock returns once the last of them has gone.
    wrapper = 'flock held sh -c \'echo $$ > pid; exec "$@"\' sh "$@"; flock held echo {}'
    args = {"nodes": [{"name": "n1", "status_command": status, "off_command": "touch ran"}], "state": "off"}
    assert run_module("command_power", args, prefix=[*sh(wrapper), "wrapper"]) == {}
    assert not (tmp_path / "ran").exists()


def test_waiting_node_does_not_keep_others_from_their_turn():
    nodes = [{"name": "first", "status_command": "test -e second.on"}, {"name": "second"}]
    assert "failed" not in run_module(
        "command_power", {"nodes": nodes, "state": "on", "wait": 60, "parallel": 1, **OUTLET}
    )


def test_nothing_counts_as_sent_when_no_command_could_start(tmp_path):
    (tmp_path / "garbage").write_text("not a program")
    (tmp_path / "garbage").chmod(0o755)
    bad = {
        "no off_command": {},
        "not an executable": {"off_command": "./missing"},
        "Exec format error": {"off_command": "./garbage"},
        "cannot split": {"off_command": "echo 'open"},
        "word 2 of off_command": {"off_command": ["echo", False]},
        "must be a dictionary": {"off_command": "touch ran", "environment": "A=b"},
        "status_command exited with 2": {"off_command": "touch ran", "status_command": sh("exit 2")},
        "more than once": {"off_command": "touch ran"},
    }
    nodes = [{"name": cause, **node} for cause, node in bad.items()]
    result = run_module("command_power", {"nodes": [*nodes, nodes[-1]], "state": "off"})
    assert not (tmp_path / "ran").exists()
    for cause in bad:
        assert cause in result["nodes"][cause]["msg"]
        assert flags(result["nodes"][cause]) == set()


@pytest.mark.parametrize("limit", [{"timeout": 0}, {"parallel": 0}, {"wait": -1}])
def test_senseless_limit_is_refused_before_anything_runs(limit):
    assert flags(power("on", **limit)) == set()


def test_playbook_with_a_bare_off_hands_over_a_password_and_never_prints_it(tmp_path):
    result, printed = run_task(
        tmp_path,
        """
clues.energy.command_power:
  state: off
  environment: {TOKEN: hunter2}
  nodes:
    - {name: n1, off_command: [/bin/sh, -c, 'echo $TOKEN | tee got']}
""",
    )
    assert (tmp_path / "got").read_text() == "hunter2\n"
    assert result["nodes"]["n1"]["output"] == "********\n"
    assert "hunter2" not in printed + json.dumps(result)
