"""Load sharing over real SSH, as users who can read neither the inventory nor the store."""

import json
import subprocess
from itertools import accumulate

from tests.lab.cluster import numbered_nodes
from tests.lab.sharing import Users
from tests.support import slow


def test_run_goes_to_the_least_loaded_host_that_qualifies_as_its_caller(start_lab):
    users = Users(start_lab(numbered_nodes(4)), clues_idle_time="1h")
    lab = users.lab
    for name in ("n2", "n3", "n4"):
        users.give_swap(name, 2048)
    job = lab.sbatch("--nodelist=n4", "--wrap=sleep 600")
    lab.wait_for(lambda: lab.job_state(job) == "RUNNING", "a job that no pass has seen")
    # Niced, they fill the run queue and leave the machine to the other tests.
    burner = lab.popen(
        "ssh", "n2", "for n in 1 2 3; do nice -19 timeout 600 yes >/dev/null & done; echo; wait", user="bob"
    )
    burner.stdout.readline()
    done = users.clues("run", "-R", "swp>100", "--", "sh", "-c", "hostname; id -un; sudo -n true 2>/dev/null || pwd")
    assert done.stdout.split() == ["n3", "alice", str(lab.dir)]
    lab.run("ssh", "n2", "pkill -u bob -x yes", user="bob")

    lab.run("scontrol", "update", "nodename=n3", "state=drain", "reason=repair")
    refused = users.clues("run", "-R", "swp>100 && hname!=n2", "true", check=False)
    assert refused.returncode == 1
    for part in ("swp>100 rules out 1 (n1)", 'closed in Slurm" rules out 1 (n3)', 'job of Slurm" rules out 1 (n4)'):
        assert part in refused.stderr


def test_sleeping_host_is_woken_for_a_run_and_stays_awake_through_it(start_lab):
    users = Users(start_lab(numbered_nodes(2)), host_vars={"n2": {"clues_resources": ["big"]}}, clues_idle_time=0)
    lab, admin = users.lab, users.admin
    admin.clues("poweroff", "--wait", "n[1-2]")
    run = users.start("run", "-R", "big", "--", "sh", "-c", "hostname >where; cat", stdin=subprocess.PIPE)
    admin.pass_until((lab.dir / "where").exists, "the run to start")
    for _ in range(2):
        assert admin.json("reconcile")["nodes"]["n2"]["reason"] in ("run", "opening")
    assert "clues run" in admin.clues("poweroff", "n2", check=False).stderr
    assert run.communicate("to the end") == ("to the end", "clues: waiting for n2 to wake\n")
    assert (admin.powered(), admin.json("plan")["sleep"]) == ({"n2"}, ["n2"])


def test_twenty_runs_never_hold_more_than_four_licences_though_a_holder_is_killed(start_lab):
    users = Users(start_lab(numbered_nodes(2)), clues_idle_time="1h", clues_licences={"cad": 4})
    lab, log = users.lab, users.lab.dir / "log"
    log.touch()
    log.chmod(0o666)
    users.clues("load")
    script = (
        "trap 'sleep 1; echo - >>log; exit' TERM; echo +$0 >>log; until [ -e go ]; do sleep 0.2; done; echo - >>log"
    )
    runs = [
        users.start("run", "-R", "rusage[cad=1]", "sh", "-c", script, number, user=("alice", "bob")[number % 2])
        for number in range(20)
    ]
    lab.wait_for(lambda: len(list((users.public / "claims").glob("[!.]*"))) >= 20, "all to ask")
    lab.wait_for(lambda: log.read_text().count("+") == 4, "four to start")
    victim = runs.pop(int(log.read_text().split()[0]))
    victim.kill()
    lab.wait_for(lambda: log.read_text().count("+") == 5, "the seat to come back")
    (lab.dir / "go").touch()
    assert [run.wait(120) for run in runs] == [0] * 19
    in_use = list(accumulate(1 if line[0] == "+" else -1 for line in log.read_text().split()))
    assert (max(in_use), in_use[-1], len(in_use)) == (4, 0, 40)


@slow
def test_command_whose_host_loses_power_is_reported_and_not_run_again(start_lab):
    users = Users(
        start_lab(numbered_nodes(2)), clues_idle_time="1h", clues_silence_timeout="5s", clues_probe_timeout="10s"
    )
    run = users.start("run", "sh", "-c", "hostname | tee -a ran; sleep 600")
    users.lab.power_off(host := run.stdout.readline().strip())
    assert run.wait(60) == 255 and f"{host} was lost" in run.stderr.read()
    assert (users.lab.dir / "ran").read_text().split() == [host]
    statuses = {each["name"]: each["status"] for each in json.loads(users.clues("load", "--json").stdout)["hosts"]}
    assert statuses.pop(host) == "unavail" and list(statuses.values()) == ["ok"]


@slow
def test_desktop_whose_owner_is_logged_in_takes_only_their_own_runs(start_lab):
    users = Users(start_lab(numbered_nodes(1)), clues_idle_time="1h", clues_has_owner=True)
    assert users.clues("run", "hostname").stdout == "n1\n"
    users.lab.ssh("n1", "sudo", "touch", "/run/utmp")
    owner = users.lab.popen("ssh", "-tt", "n1", "echo in; sleep 600", user="bob", stdin=subprocess.PIPE)
    owner.stdout.readline()
    assert "its owner is using it" in users.clues("run", "true", check=False).stderr
    assert users.clues("run", "hostname", user="bob").stdout == "n1\n"


@slow
def test_with_no_controller_the_manager_is_asked_what_it_has_given_away(start_lab):
    lab = start_lab(numbered_nodes(2), managers=["sge"])
    inventory = lab.inventory(clues_power="none")
    lab.qsub("-l", "hostname=n1", script="touch begun; sleep 600")
    lab.wait_for((lab.dir / "begun").exists, "the job")
    refused = lab.run("clues", "run", "-i", inventory, "-m", "n1", "true", user="bob", check=False)
    assert '"it holds a job" rules out 1' in refused.stderr
    assert lab.run("clues", "run", "-i", inventory, "hostname", user="bob").stdout == "n2\n"
