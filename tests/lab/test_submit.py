"""Batch jobs on real Slurm and Grid Engine, from a user who can read neither the inventory nor the store."""

import json

from tests.lab.cluster import numbered_nodes
from tests.lab.rig.spec import NodeSpec
from tests.lab.sharing import Users
from tests.support import slow

AWKWARD = ["", "a  b", "it's", "$HOME `id`", "x\n#SBATCH --hold\n#$ -h\n", "%j", "-n", "\\", "é\r\n"]
REPORT = 'printf "%s\\0" "$(hostname)" "$(id -un)" "$PWD" "$(umask)" "$ODD" "$@"; exit 7'


def submit(users, *words):
    return users.clues("submit", *words).stdout.strip()


def jobs(users, *words):
    return json.loads(users.clues("jobs", "--json", *words, check=False).stdout)["jobs"]


def check_that_everything_reaches_the_job(users, requirement, host, *options):
    folder = users.lab.dir / "100%j, it's $x"
    folder.mkdir()
    folder.chmod(0o777)
    done = users.lab.run(
        *("sh", "-c", 'cd "$0" && umask 027 && exec "$@"', folder, "clues", "submit", "--wait", "--json", *options),
        *("-R", requirement, "-J", AWKWARD[4], "-o", "out%x.%J", "--", "sh", "-c", REPORT, "sh", *AWKWARD),
        user="alice",
        env=users.env | {"ODD": "a,b\nc='d'"},
        check=False,
        timeout=120,
    )
    assert done.returncode == 7, done.stderr
    job = json.loads(done.stdout)["job"]
    assert (job["state"], job["hosts"]) == ("failed", [host])
    told = (folder / f"out%x.{job['id'].rpartition(':')[2]}").read_bytes().decode().split("\0")
    assert told == [host, "alice", str(folder), "0027", "a,b\nc='d'", *AWKWARD, ""]
    return job


def test_slurm_runs_what_was_submitted_where_it_may_and_cancels_only_for_its_owner(start_lab):
    nodes = [NodeSpec("n1"), NodeSpec("n2", features="big"), NodeSpec("n3", features="big", memory_mb=9000)]
    users = Users(start_lab(nodes), clues_idle_time="1h")
    job = check_that_everything_reaches_the_job(users, "big && mem>8G rusage[mem=100]", "n3")
    assert job["name"] == AWKWARD[4]

    tasks = "srun hostname; echo started; sleep 600"
    parallel = submit(users, "-n", "3", "-R", "big span[ptile=2]", "-W", "1:00", "sh", "-c", tasks)
    later = submit(users, "--after", parallel, "true")
    output = users.lab.dir / f"clues-{parallel}.out"
    users.lab.wait_for(lambda: output.exists() and "started" in output.read_text(), "the tasks")
    assert sorted(output.read_text().split()) == ["n2", "n2", "n3", "started"]
    assert [(each["id"], each["state"], each["hosts"]) for each in jobs(users)] == [
        (parallel, "running", ["n2", "n3"]),
        (later, "pending", []),
    ]
    refused = users.clues("cancel", parallel, user="bob", check=False)
    assert refused.returncode == 1 and "denied" in refused.stderr
    users.clues("cancel", parallel)
    users.lab.wait_for(lambda: users.lab.job_state(later) == users.lab.job_state(parallel) == "CANCELLED", "both ends")
    assert [each["state"] for each in jobs(users, parallel, later, "999")] == ["cancelled", "cancelled", "unknown"]


@slow
def test_slurm_reserves_gpus_and_licences_and_tells_of_signals(start_lab):
    lab = start_lab(slurm_conf={"Licenses": "cad:2"})
    users = Users(lab, clues_idle_time="1h")
    held = submit(users, "-n", "2", "-R", "rusage[ngpus=1:mem=200:cad=1] same[ncpus]", "sleep", "600")
    lab.wait_for(lambda: lab.job_state(held) == "RUNNING", "the job")
    shown = lab.run("scontrol", "show", "job", held).stdout
    for part in ("NodeList=n6", "Licenses=cad:2", "MinMemoryCPU=200M", "gpu"):
        assert part in shown
    killed = users.clues("submit", "--wait", "-o", "back\\slash", "sh", "-c", "echo so; kill -TERM $$", check=False)
    assert (killed.returncode, (lab.dir / "back\\slash").read_text()) == (143, "so\n")
    assert "signal 15" in users.clues("jobs", killed.stdout.strip()).stdout
    assert "does not know job 999" in users.clues("jobs", "999", check=False).stderr


@slow
def test_grid_engine_runs_serial_parallel_and_dependent_jobs(start_lab):
    nodes = [NodeSpec("n1"), NodeSpec("n2"), NodeSpec("n3", sge_values="gpu=2")]
    users = Users(start_lab(nodes, managers=["sge"]), {"n2": {"clues_resources": ["big"]}}, clues_idle_time="1h")
    lab = users.lab
    check_that_everything_reaches_the_job(users, "big rusage[mem=10:cad=1]", "n2")

    parallel = submit(users, "-n", "4", "-R", "big || ngpus>0 span[ptile=2]", "-W", "5", "sleep", "600")
    lab.wait_for(lambda: sorted(jobs(users, parallel)[0]["hosts"]) == ["n2", "n3"], "the parallel job")
    good, bad = (
        submit(users, "-n", "2", "-R", "rusage[ngpus=1] span[hosts=1]", "true"),
        submit(users, "sh", "-c", "sleep 5; exit 99"),
    )
    after = [submit(users, "--after", each, "touch", f"after-{each}") for each in (good, bad)]
    late = submit(users, "-W", "2s", "sleep", "600")
    assert users.clues("cancel", parallel, user="bob", check=False).returncode == 1
    users.clues("cancel", parallel)
    lab.wait_for(lambda: [each["state"] for each in jobs(users, *after)] == ["done", "failed"], "the later jobs", 120)
    lab.wait_for(lambda: jobs(users, late)[0]["state"] == "timeout", "the time limit", 60)
    assert [path.name for path in lab.dir.glob("after-*")] == [f"after-{good}"]
    assert (jobs(users, good)[0]["hosts"], jobs(users)) == (["n3"], [])


@slow
def test_submitted_job_wakes_only_the_node_that_it_needs_in_either_manager(start_lab):
    lab = start_lab(numbered_nodes(3), managers=["slurm", "sge"])
    own = {"n2": {"clues_resources": ["big"]}, "n3": {"clues_resources": ["fast"]}}
    users = Users(lab, own, clues_idle_time="1h")
    users.admin.clues("poweroff", "--wait", "n[1-3]")
    assert "--lrms slurm or --lrms sge" in users.clues("submit", "true", check=False).stderr
    for manager, resource, awake in (("slurm", "big", {"n2"}), ("sge", "fast", {"n2", "n3"})):
        submit(users, "--lrms", manager, "-R", f"{resource} && mem>1G", "touch", resource)
        users.admin.pass_until((lab.dir / resource).exists, f"the job of {manager}")
        assert users.admin.powered() == awake
