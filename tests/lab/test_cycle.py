"""Nodes really stop, a job wakes the right ones, it completes, and they stop again."""

import time

import pytest

from tests.lab.cluster import QUICK_SLURM, Admin, numbered_nodes
from tests.lab.rig import NodeSpec, default_nodes
from tests.support import slow


@pytest.mark.parametrize("door", ["reconcile", pytest.param("playbook", marks=slow)])
def test_jobs_wake_their_nodes_by_ipmi_redfish_and_wake_on_lan(start_lab, door):
    # With so many nodes off, Slurm's pings can take longer than twice the quick time-out.
    lab = start_lab(default_nodes(n5="redfish", n3="wol"))
    admin = Admin(lab)
    one_pass = getattr(admin, door)
    admin.pass_until(lambda: not admin.powered(), "every node to stop", one_pass)
    assert {event.kind for event in lab.events() if event.is_stop} == {"shutdown"}

    submitted = time.time()
    jobs = [lab.sbatch(*needs, "--wrap=true") for needs in (["--gres=gpu:2", "--mem=9G"], ["--mem=12G"], ["-w", "n3"])]
    admin.pass_until(lambda: all(map(admin.is_done, jobs)), "the jobs to complete", one_pass)
    assert admin.boots(since=submitted) == ["n3", "n5", "n6"]

    admin.pass_until(lambda: not admin.powered(), "the nodes to stop again", one_pass)
    assert admin.killed() == []


@slow
def test_service_account_serves_an_ordinary_user_from_crons_environment(start_lab):
    lab = start_lab([NodeSpec("n1")], slurm_conf=QUICK_SLURM | {"ReturnToService": 0})
    admin = Admin(lab, user="clues", clues_slurm_sudo=True, clues_stop_on_node=True, clues_health_check="test -d /")
    program = lab.run("sh", "-c", "command -v clues").stdout.strip()

    def cron():
        bare = ("env", "-i", "PATH=/usr/bin:/bin", f"HOME={lab.layout.homes / 'clues'}", "LOGNAME=clues")
        lab.run(*bare, program, "reconcile", "-i", admin.inventory, user="clues")

    admin.pass_until(lambda: not admin.powered(), "the node to stop", cron)
    lab.wait_for(lambda: "DOWN" in lab.node_state("n1"), "Slurm to give the node up", timeout=90)
    job = lab.sbatch("--wrap=id -un > who", user="alice")
    admin.pass_until(lambda: admin.is_done(job), "the job to complete", cron)
    assert (lab.dir / "who").read_text() == "alice\n"
    admin.pass_until(lambda: not admin.powered(), "the node to stop again", cron)
    assert admin.killed() == []


def test_suspended_node_is_woken_through_a_relay_with_its_secureon_password(start_lab):
    node = NodeSpec("n1", power="wol", behind_relay=True, wol_password="0a:0b:0c:0d:0e:0f", wake_on="d")
    lab = start_lab([node], slurm_conf=QUICK_SLURM)
    admin = Admin(lab, clues_sleep="suspend")
    admin.pass_until(lambda: not admin.powered(), "the node to suspend")
    assert [event.kind for event in lab.events() if event.is_stop] == ["suspend"]
    admin.configure(clues_sleep="suspend", clues_idle_time="1h")
    job = lab.sbatch("--wrap=true")
    admin.pass_until(lambda: admin.is_done(job), "the job to complete")
    assert admin.killed() == []


@slow
def test_sites_own_command_switches_a_node_that_slurm_knows_by_another_name(start_lab):
    lab = start_lab([NodeSpec("n1")])
    admin = Admin(lab)
    power = "ipmitool -I lanplus -C 3 -H {{ clues_bmc_address }} -U {{ clues_bmc_username }} -E chassis power"
    admin.configure(
        clues_power="command",
        clues_node_name="n1",
        clues_power_on_command=f"{power} on",
        clues_power_off_command=f"{power} soft",
        clues_power_status_command=["sh", "-c", f"{power} status | grep -q 'is on'"],
        clues_power_environment={"IPMITOOL_PASSWORD": "{{ clues_bmc_password }}"},
    )
    admin.inventory.write_text(admin.inventory.read_text().replace("    n1:\n", "    first.example.org:\n"))
    admin.pass_until(lambda: not admin.powered(), "the node to stop")
    job = lab.sbatch("--wrap=true")
    admin.pass_until(lambda: admin.is_done(job), "the job to complete")
    assert list(admin.json("status")["nodes"]) == ["first.example.org"]


@slow
def test_wide_job_starts_despite_a_stream_of_small_ones(start_lab):
    lab = start_lab(numbered_nodes(4))
    admin = Admin(lab, clues_max_booting=2, clues_idle_time="5s")
    admin.clues("poweroff", "--wait", "n[2-4]")
    lab.set_faults("n4", boot_seconds=6)
    started = time.time()
    small = [lab.sbatch("--exclusive", "--time=60", "--wrap=sleep 2")]
    wide = lab.sbatch("--nodes=4", "--exclusive", "--time=60", "--wrap=true")
    deadline = time.monotonic() + 90
    with admin.watching():
        while not admin.is_done(wide):
            assert time.monotonic() < deadline, "the wide job starved"
            small.append(lab.sbatch("--exclusive", "--time=60", "--wrap=sleep 2"))
            time.sleep(0.7)
    assert admin.boots(since=started) == ["n2", "n3", "n4"]
    assert admin.powered() == {"n1", "n2", "n3", "n4"}
    assert "PENDING" in map(lab.job_state, small), "the stream never outran the cluster, so this proved nothing"
