"""The operator's commands, on a real cluster."""

import json

from tests.lab.cluster import Admin, numbered_nodes
from tests.lab.rig import default_nodes
from tests.support import slow


@slow
def test_check_dry_run_and_limit_restrict_what_is_touched_through_both_doors(start_lab):
    lab = start_lab(numbered_nodes(3))
    store = lab.dir / "state.db"
    admin = Admin(lab, clues_idle_time=0, clues_state_url=store)
    assert "would sleep n" in admin.reconcile("--check").stdout
    assert "would sleep n" in admin.playbook("--check").stdout
    assert not store.exists()

    admin.configure(clues_idle_time=0, clues_dry_run=True)
    assert admin.json("reconcile")["sleep"] == ["n1", "n2", "n3"]
    assert "dry run: would sleep" in admin.playbook().stdout
    assert {lab.node_state(spec.name) for spec in lab.nodes} == {"IDLE"}

    admin.configure(clues_idle_time=0)
    assert admin.json("reconcile", "--limit", "n1")["slept"] == ["n1"]
    assert "slept n2" in admin.playbook("--limit", "n2").stdout
    lab.wait_for(lambda: admin.powered() == {"n3"}, "n1 and n2 to stop")


@slow
def test_operator_holds_switches_and_restores_nodes(start_lab):
    lab = start_lab(numbered_nodes(4))
    admin = Admin(lab, clues_idle_time="1h")
    refused = admin.clues("pause", check=False)
    assert refused.returncode == 1 and "only a pass creates" in refused.stderr
    admin.reconcile()

    admin.configure(clues_idle_time=0)
    job = lab.sbatch("--nodelist=n4", "--wrap=sleep 600")
    lab.wait_for(lambda: lab.job_state(job) == "RUNNING", "the job to start")
    admin.clues("pause", "--reason", "{{ 7*7 }} [bold]")
    assert admin.json("reconcile")["sleep"] == []
    assert "{{ 7*7 }} [bold]" in admin.playbook().stdout
    admin.clues("resume")
    admin.clues("disable", "n[1-2]")
    admin.clues("enable", "n2")
    assert admin.json("reconcile")["slept"] == ["n2", "n3"]

    refused = admin.clues("poweroff", "n1", "n4", "--wait", check=False)
    assert refused.returncode == 1 and "n4: it holds work" in refused.stderr
    assert admin.powered() == {"n4"}
    admin.clues("poweron", "n2", "--wait")
    assert lab.node_state("n2") == "IDLE"

    assert admin.json("restore")["opened"] == ["n1", "n3"]
    assert admin.json("reconcile")["sleep"] == []
    assert [lab.node_state(f"n{number}") for number in (1, 2, 3)] == ["IDLE"] * 3
    assert admin.json("status")["mode"] == "no_sleep"
    assert lab.job_state(job) == "RUNNING"


def test_drafted_inventory_plans_a_wake_for_a_queued_job_live_and_from_a_capture(start_lab):
    lab = start_lab(default_nodes(n2="redfish", n3="wol"))
    admin = Admin(lab)
    report = admin.json("doctor")
    assert {"subject": "power", "ok": True, "message": "it reads as on", "nodes": ["n1", "n2", "n4", "n5", "n6"]} in (
        report["findings"]
    )
    assert [each["nodes"] for each in report["findings"] if "can sleep and be woken" in each["message"]] == [["n3"]]

    admin.clues("poweroff", "--wait", "n6")
    job = lab.sbatch("--gres=gpu:1", "--job-name={{ 1", "--wrap=true")
    held = lab.sbatch("--hold", "--wrap=true")
    assert admin.json("why", "--job", job)["reason"] == "wakes"
    assert "it is held" in admin.clues("why", "--job", held).stdout

    lab.run("clues", "init", "--output", "draft.yml")
    lab.run("clues", "capture", "saved")
    for origin in ([], ["--from", "saved"]):
        plan = json.loads(lab.run("clues", "plan", "-i", "draft.yml", "--json", *origin).stdout)
        assert (plan["wake"], plan["sleep"], len(plan["nodes"])) == (["n6"], [], 6)
    seen = json.loads(lab.run("clues", "inspect", "--lrms", "slurm", "saved/scontrol-jobs.txt", "--json").stdout)
    assert ([(each["id"], each["state"]) for each in seen["jobs"]], seen["nodes"]) == (
        [(job, "pending"), (held, "pending")],
        [],
    )
