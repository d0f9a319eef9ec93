"""Nodes and BMCs that fail, and secrets that must stay secret."""

import json
import os
import threading
from pathlib import Path

import pytest

from tests.lab.cluster import Admin, numbered_nodes
from tests.lab.rig.spec import BMC_PASSWORD
from tests.support import slow, stretched


def test_dead_bmc_wrong_password_and_no_address_are_reported_and_the_others_proceed(start_lab):
    lab = start_lab(numbered_nodes(4))
    lab.set_faults("n1", bmc_dead=True)
    faults = {"n2": {"clues_bmc_password": "wrong"}, "n3": {"clues_bmc_address": None}}
    admin = Admin(lab, host_vars=faults, clues_power_timeout=f"{stretched(2):.0f}s", clues_idle_time=0)
    finished = admin.reconcile(check=False)
    assert finished.returncode == 1
    told = {line.split(": ")[2]: line for line in finished.stderr.splitlines()}
    assert "no answer" in told["n1"] and "password" in told["n2"] and "clues_bmc_address" in told["n3"]
    lab.wait_for(lambda: admin.powered() == {"n1", "n2", "n3"}, "n4 to stop")
    assert {lab.node_state(name) for name in ("n1", "n2", "n3")} == {"IDLE"}

    report = admin.json("doctor", check=False)
    assert {node for each in report["findings"] if not each["ok"] for node in each["nodes"]} == {"n1", "n2", "n3"}


@slow
def test_nodes_that_do_not_come_back_or_fail_their_check_are_replaced(start_lab):
    lab = start_lab(numbered_nodes(3))
    checks = {"n2": {"clues_health_check": "sh -c 'echo no scratch; exit 3'"}, "n3": {"clues_health_check": "true"}}
    admin = Admin(lab, host_vars=checks, clues_boot_timeout="10s")
    admin.clues("poweroff", "--wait", "n[1-3]")
    lab.set_faults("n1", boots=False)
    job = lab.sbatch("--wrap=hostname > where")
    admin.pass_until(lambda: admin.is_done(job), "the job", lambda: admin.reconcile(check=False))
    assert (lab.dir / "where").read_text() == "n3\n"
    assert "not back" in admin.node("n1")["error"]
    last = admin.node("n2")["history"][-1]
    assert (last["event"], last["exit_code"]) == ("boot_failed", 3) and "no scratch" in last["output"]
    assert "DRAIN" in lab.node_state("n2")


@slow
def test_node_that_ignores_its_shutdown_is_cut_only_where_the_site_allows_it(start_lab):
    lab = start_lab(numbered_nodes(2), slurm_conf={"SlurmdTimeout": 10})
    admin = Admin(lab, host_vars={"n1": {"clues_hard_off": True}}, clues_stop_timeout="6s")
    for name in ("n1", "n2"):
        lab.set_faults(name, ignores_shutdown=True)
    admin.pass_until(lambda: "DRAIN" in lab.node_state("n2"), "the nodes to be closed")
    assert admin.powered() == {"n1", "n2"}
    admin.pass_until(lambda: lab.node_state("n2") == "IDLE", "n2 to be reopened", lambda: admin.reconcile(check=False))
    assert [(event.node, event.kind) for event in lab.events() if event.is_stop] == [("n1", "cut")]
    assert admin.node("n2")["reason"] == "backing_off"


@slow
def test_login_that_hangs_is_a_failed_check_and_does_not_block_the_pass(start_lab):
    lab = start_lab(numbered_nodes(1))
    python = lab.dir / "python"
    python.write_text("#!/bin/sh\nexec sleep 600\n")
    python.chmod(0o755)
    limits = {"clues_health_check": "true", "clues_health_check_timeout": "1s", "clues_power_timeout": "3s"}
    admin = Admin(lab, ansible_python_interpreter=python, **limits)
    admin.clues("poweroff", "--wait", "n1")
    finished = admin.clues("poweron", "--wait", "n1", check=False)
    assert finished.returncode == 1 and "health check failed: no result" in finished.stderr
    assert lab.run("pgrep", "--full", f"^ssh .*{python}", check=False).stdout == ""


def test_settings_in_ansible_cfg_neither_hide_our_results_nor_keep_passwords(start_lab):
    lab = start_lab(numbered_nodes(2))
    admin = Admin(lab, host_vars={"n2": {"clues_bmc_password": "wrong"}}, clues_idle_time=0)
    (lab.dir / "own.cfg").write_text("[defaults]\nno_log = true\nkeep_remote_files = true\n[tags]\nrun = deploy\n")
    own = {"env": {"ANSIBLE_CONFIG": lab.dir / "own.cfg"}, "check": False}
    assert admin.clues("doctor", **own).returncode == 1
    assert admin.playbook(**own).returncode == 2 and admin.powered() == {"n1", "n2"}
    assert admin.json("reconcile", **own)["slept"] == ["n1"]
    assert not list((lab.layout.homes / "root").rglob("AnsiballZ*"))


@pytest.mark.parametrize("door", ["reconcile", "playbook"])
def test_vaulted_password_reaches_no_file_output_or_process_list(start_lab, door):
    lab = start_lab(numbered_nodes(1))
    (lab.dir / "key").write_text("open sesame\n")
    sealed = lab.run("ansible-vault", "encrypt_string", "--vault-password-file=key", input=BMC_PASSWORD).stdout
    kept = {"clues_log_file": lab.dir / "clues.log", "clues_public_dir": lab.dir / "public"}
    admin = Admin(lab, clues_bmc_password=None, clues_idle_time=0, **kept)
    (lab.dir / "group_vars").mkdir()
    (lab.dir / "group_vars" / "clues_nodes.yml").write_text(f"clues_bmc_password: {sealed[sealed.index('!vault') :]}\n")
    run, home = getattr(admin, door), lab.layout.homes / "root"

    locked = run(check=False)
    assert locked.returncode == 2 and "--vault-password-file" in locked.stdout + locked.stderr
    assert lab.node_state("n1") == "IDLE" and admin.node("n1")["failures"] == 0

    seen, commands_seen, done = {}, set(), threading.Event()
    # The lab's own process list: tests beside this one give the same password to ipmitool.
    processes = Path(f"/proc/{lab.head_pid}/root/proc")

    def look():
        tops = (home, lab.dir, lab.layout.logs)
        files = [Path(folder, name) for top in tops for folder, _, names in os.walk(top) for name in names]
        for path in [*files, *(each / "cmdline" for each in processes.iterdir() if each.name.isdigit())]:
            try:
                content = b"" if path.is_symlink() or not path.is_file() else path.read_bytes()
            except OSError:
                continue
            if BMC_PASSWORD.encode() in content:
                seen[path] = content[:500]
            if path.name == "cmdline":
                commands_seen.add(content)

    def keep_looking():
        while not done.wait(0.05):
            look()

    spy = threading.Thread(target=keep_looking)
    spy.start()
    try:
        verbose = ["-vvv"] if door == "playbook" else []
        finished = run("--vault-password-file=key", *verbose, env={"ANSIBLE_LOG_PATH": lab.dir / "ansible.log"})
    finally:
        done.set()
        spy.join()
    lab.wait_for(lambda: not admin.powered(), "the node to stop")
    commands = [("capture", "saved")]
    if door == "reconcile":
        commands += [("reconcile",), ("why", "n1", "--json"), ("metrics",), ("report", "-o", "report.html")]
    said = [finished, *(admin.clues(*each, "--vault-password-file=key") for each in commands)]
    look()
    assert not seen and not [each for each in said if BMC_PASSWORD in each.stdout + each.stderr]
    # The places that were searched do hold something of the node.
    places = [lab.dir / name for name in ("clues.log", "ansible.log", "public/site.json")]
    assert all(b"n1" in path.read_bytes() for path in [*places, home / ".local/state/clues/state.db"])
    assert any(b"--vault-password-file=key" in each for each in commands_seen)
    assert door == "playbook" or any((home / ".cache/clues").iterdir())


def test_node_whose_host_key_is_unknown_is_not_logged_in_to(start_lab):
    lab = start_lab(numbered_nodes(2, power="wol"))
    stranger = {"ansible_ssh_common_args": "-o GlobalKnownHostsFile=/dev/null -o StrictHostKeyChecking=ask"}
    done = Admin(lab, host_vars={"n1": stranger}, clues_idle_time=0).reconcile("--json", check=False)
    assert json.loads(done.stdout)["slept"] == ["n2"]
    assert "Host key verification failed" in done.stderr
