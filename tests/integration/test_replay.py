"""`clues replay` and `clues tune`, as a user meets them."""

import json
import re
import sys
from pathlib import Path

import pytest

from clues_engine.cli import main
from clues_engine.cli import replay as commands
from clues_engine.replay import progress
from tests.unit.replay.workloads import random_jobs

MANUAL = Path(__file__).resolve().parents[2] / "docs/replay.md"


def swf(jobs, header=""):
    rows = (f"{n} {at} -1 {run_s} {cpus}{' -1' * 13}\n" for n, (at, run_s, cpus) in enumerate(jobs, 1))
    return header + "".join(rows)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    header = "; UnixStartTime: 1700000000\n; MaxNodes: 2\n; MaxProcs: 8\n"
    Path("small.swf").write_text(swf([(500, 100, 4), (5500, 100, 8), (600, 10, 9), (700, 0, 1)], header))
    Path("busy.swf").write_text(swf([(job.submit, job.run_s, job.cpus) for job in random_jobs(1, 80)]))


@pytest.fixture
def run(capsys):
    return lambda line: (main(line.split()), *capsys.readouterr())


@pytest.fixture
def ask(run):
    def ask(line):
        code, out, err = run(f"{line} --json")
        assert (code, err) == (0, "")
        return json.loads(out)

    return ask


def test_replay_takes_the_cluster_from_the_header_and_says_what_it_skipped(run):
    code, out, _ = run("replay small.swf")
    assert code == 0
    assert "2 nodes of 4 cores: timeout 30m" in out
    assert "2 rows: 1 with no run time, 1 wider than the cluster" in out


def test_json_has_the_figures(ask):
    said = ask("replay small.swf --idle-time 10m")
    assert (said["jobs"], said["boots"], said["skipped"]["too_wide"]) == (2, 2, 1)
    assert (said["mean_wait_s"], said["mean_boot_delay_s"], said["p95_boot_delay_s"]) == (76, 76, 152)
    assert said["waste_kwh"] == pytest.approx(2 * (600 * 85.25 + 6 * 91.25 + 152 * 115.42) / 3.6e6, abs=1e-6)


def test_export_counts_from_the_first_submission(ask):
    ask("replay small.swf --idle-time 10m --export out/here")
    assert Path("out/here/jobs.csv").read_text().split() == [
        "job,submit,allocated,start,end,nodes",
        "1,0,0,0,100,1",
        "2,5000,5000,5152,5252,2",
    ]
    rows = Path("out/here/power.csv").read_text().split()
    assert rows[:7] == [
        "time,node,state",
        "0,n1,on",
        "0,n2,on",
        "600,n1,stopping",
        "606,n1,off",
        "700,n2,stopping",
        "706,n2,off",
    ]
    assert rows[7:] == ["5000,n1,booting", "5000,n2,booting", "5152,n1,on", "5152,n2,on"]


@pytest.mark.parametrize(
    ("options", "policy"),
    [("--idle-time 0", "timeout"), ("--delay-budget 20s", "forecast"), ("--policy always-on", "always-on")],
)
@pytest.mark.parametrize("model", ["", "--mode drain --pass-interval 30s --share-nodes --max-cycles-per-day 4"])
def test_each_policy_runs_in_each_model_and_a_value_implies_its_policy(ask, options, policy, model):
    said = ask(f"replay busy.swf --nodes 4 --cores-per-node 2 {options} {model}")
    assert (said["jobs"], said["pools"][0]["policy"]) == (80, policy)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("replay absent.swf", "absent.swf cannot be read"),
        ("replay busy.swf", "give --nodes"),
        ("replay small.swf --nodes 1 --cores-per-node 1", "every job is wider"),
        ("replay small.swf --nodes 0", "--nodes"),
        ("replay small.swf --idle-time soon", "write a duration"),
        ("replay small.swf --idle-time 5m --delay-budget 5s", "does not go with --idle-time"),
        ("replay small.swf --policy always-on --spare-nodes 1", "does not go with --policy always-on"),
        ("replay small.swf --policy forecast", "--delay-budget"),
        ("replay small.swf --pass-interval 5s", "add --mode drain"),
        ("replay small.swf --mode drain --pass-interval 0", "1s or more"),
        ("replay small.swf --export small.swf/out", "cannot be made"),
        ("tune small.swf --power-model tauros", "name a file, or taurus"),
    ],
)
def test_bad_input_exits_2_with_the_remedy(run, line, message):
    code, out, err = run(line)
    assert (code, out) == (2, "")
    assert message in err


def test_export_holds_no_formula_from_a_trace(ask):
    Path("odd.swf").write_text("=HYPERLINK(A1)" + swf([(0, 100, 1)])[1:])
    ask("replay odd.swf --nodes 1 --scheduler fastest --export out")
    for name in ("jobs.csv", "placements.csv"):
        assert Path("out", name).read_text().split()[1].startswith("'=HYPERLINK(A1),")


def test_replay_that_draws_no_energy_shows_no_change(run):
    Path("brief.swf").write_text(swf([(0, 0.001, 1)]))
    code, out, _ = run("replay brief.swf --nodes 1 --scheduler energy")
    assert code == 0 and "+0.0% energy" in out


def test_run_that_is_too_short_for_the_clock_is_skipped(run):
    Path("brief.swf").write_text(swf([(1_700_000_000, 1e-9, 1)]))
    code, _, err = run("report brief.swf --nodes 1 -o page.html")
    assert code == 2 and "1 with no run time" in err


@pytest.mark.parametrize("command", ["replay", "tune --workers 2"])
def test_forecast_refuses_nodes_that_boot_in_no_time(run, command):
    watts = "".join(f"{state}_watts: 9\n" for state in ("busy", "idle", "off", "boot", "stop"))
    Path("instant.yml").write_text(f"{watts}boot_time: 0\nstop_time: 0\n")
    code, _, err = run(f"{command} small.swf --power-model instant.yml --delay-budget 30s")
    assert code == 2 and "a boot_time above 0" in err


def test_progress_is_shown_on_a_terminal_alone(run, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_S", 0)
    assert run("replay busy.swf --nodes 8")[2] == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "replaying  80%" in run("replay busy.swf --nodes 8")[2]


def test_inventory_gives_pools_policies_and_watts_and_partitions_choose_the_pool(ask):
    Path("hosts").write_text(
        "[clues_nodes]\n"
        "thin[1:3] clues_pool=thin clues_cpus=4 clues_idle_time=5m\n"
        "fat1 clues_pool=fat clues_cpus=64 clues_idle_time=1h clues_busy_watts=900\n"
        "unused1 clues_pool=unused clues_cpus=1 clues_idle_time=1m\n"
        "[clues_nodes:vars]\nclues_power=none\n"
    )
    rows = ["1|0|100|2|thin", "2|0|100|2|thin", "3|0|100|2|fat", "4|9000|100|40|other", "5|0|100|65|fat"]
    Path("jobs.txt").write_text("\n".join(["JobID|Submit|ElapsedRaw|NCPUS|Partition", *rows]))
    said = ask("replay jobs.txt -i hosts --export out")
    pools = {pool["name"]: pool for pool in said["pools"]}
    assert {name: (pool["nodes"], pool["jobs"], pool["idle_time_s"]) for name, pool in pools.items()} == {
        "thin": (3, 2, 300),
        "fat": (1, 2, 3600),
        "unused": (1, 0, 60),
    }
    assert (said["skipped"]["too_wide"], pools["unused"]["duration_s"]) == (1, 9100)
    assert pools["fat"]["always_on_energy_kwh"] * 3.6e6 > 200 * 900
    assert "60,unused1,stopping" in Path("out/power.csv").read_text()
    drained = ask("replay jobs.txt -i hosts --mode drain --policy always-on")
    assert (drained["jobs"], drained["boots"]) == (4, 0)


def test_tune_recommends_the_least_waste_within_the_delay_of_a_half_hour_timeout(ask):
    said, usual = ask("tune busy.swf --nodes 8 --workers 2"), ask("replay busy.swf --nodes 8")
    assert said["delay_budget_s"] == usual["mean_boot_delay_s"]
    assert {point["policy"] for point in said["points"]} == {"always-on", "timeout", "forecast"}
    within = [point["waste_kwh"] for point in said["points"] if point["mean_boot_delay_s"] <= said["delay_budget_s"]]
    assert said["recommended"]["waste_kwh"] <= min(within)
    assert said["recommended"]["mean_boot_delay_s"] <= 1.1 * said["delay_budget_s"]
    assert said == ask("tune busy.swf --nodes 8 --workers 1")


def test_lines_that_tune_prints_give_its_result_when_put_in_an_inventory(run, ask):
    line = "tune busy.swf --nodes 8 --delay-budget 60s --workers 1"
    out = run(line)[1]
    assert "mean boot delay, s" in out
    settings = "".join(f"    {each}\n" for each in out.splitlines() if each.startswith("clues_"))
    Path("hosts.yml").write_text(f"clues_nodes:\n  hosts:\n    n[1:8]:\n  vars:\n    clues_power: none\n{settings}")
    assert ask("replay busy.swf -i hosts.yml")["waste_kwh"] == ask(line)["recommended"]["waste_kwh"]


def test_tune_copes_with_a_workload_that_leaves_nothing_to_save(run):
    Path("one.swf").write_text(swf([(0, 10, 1)]))
    assert run("tune one.swf --nodes 1 --workers 1")[0] == 0


def test_manual_names_every_option_and_json_key(ask):
    energy = MANUAL.with_name("energy.md").read_text()
    named = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`\n]+)`", MANUAL.read_text() + energy))))
    replayed, tuned = ask("replay small.swf"), ask("tune small.swf --delay-budget 0 --workers 1")
    options = {option.opts[-1] for command in commands.COMMANDS for option in command.params}
    own = {option for option in options if option.startswith("--") and "vault" not in option}
    assert {*replayed, *replayed["skipped"], *replayed["pools"][0], *tuned, *own} - named == set()
