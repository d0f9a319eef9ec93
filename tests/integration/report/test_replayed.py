"""`clues report` on a trace."""

from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from pytest import approx

from tests.integration.test_replay import swf
from tests.unit.replay.workloads import random_jobs

SHARED_KEYS = (
    *("jobs", "energy_kwh", "always_on_energy_kwh", "waste_kwh"),
    *("mean_boot_delay_s", "p95_boot_delay_s", "delayed_jobs", "boots", "max_node_boots"),
)


@pytest.fixture(autouse=True)
def traces(folder):
    jobs = [(job.submit, job.run_s, job.cpus) for job in random_jobs(3, 120)]
    Path("plain.swf").write_text(swf(jobs))
    Path("tokyo.swf").write_text(swf(jobs, "; UnixStartTime: 1700000000\n; TimeZoneString: Asia/Tokyo\n"))


@pytest.mark.parametrize("policy", ["--policy always-on", "--idle-time 0", "--spare-nodes 2", "--delay-budget 20s"])
@pytest.mark.parametrize("cluster", ["--nodes 9", "--nodes 4 --cores-per-node 3 --share-nodes", "-i site"])
@pytest.mark.parametrize("mode", ["native", "drain"])
def test_report_agrees_with_the_replay(site, ask, policy, cluster, mode):
    site.describe({f"n{number}": {"clues_pool": "ab"[number < 4], "clues_cpus": 2} for number in range(9)})
    line = f"tokyo.swf {policy} {cluster} --mode {mode}"
    replayed, reported = ask(f"replay {line}"), ask(f"report {line}")
    assert reported["replay"] == replayed
    assert [reported[key] for key in SHARED_KEYS] == approx([replayed[key] for key in SHARED_KEYS], abs=2e-6)
    for mine, theirs in zip(reported["pools"], sorted(replayed["pools"], key=lambda pool: pool["name"]), strict=True):
        assert mine["energy_kwh"] == approx(theirs["energy_kwh"], abs=2e-6)
    for row in reported["timeline"] if cluster != "-i site" else ():
        states = ("busy", "idle", "booting", "stopping", "asleep")
        assert sum(row[f"{state}_node_s"] for state in states) == approx(replayed["nodes"] * row["observed_s"])


def test_boots_fall_to_the_nodes_and_hours_of_the_export(ask):
    ask("replay plain.swf --nodes 9 --idle-time 5m --export out")
    said = ask("report plain.swf --nodes 9 --idle-time 5m --step hour")
    boots = [line.split(",") for line in Path("out/power.csv").read_text().splitlines() if line.endswith("booting")]
    assert {row["node"]: row["boots"] for row in said["nodes"]} == Counter(node for _, node, _ in boots)
    hours = Counter(int(said["start"] + float(at)) // 3600 for at, _, _ in boots)
    assert {row["start"] // 3600: row["boots"] for row in said["timeline"] if row["boots"]} == hours


def test_zone_is_the_chosen_one_then_the_traces_then_the_sites(site, ask):
    site.describe(timezone="Europe/Madrid", cpus=2)
    lines = ("tokyo.swf -i site --timezone UTC", "tokyo.swf -i site", "plain.swf -i site", "plain.swf --nodes 8")
    assert [ask(f"report {line}")["timezone"] for line in lines] == ["UTC", "Asia/Tokyo", "Europe/Madrid", "UTC"]


def test_sacct_times_are_priced_by_the_clock_that_they_are_written_in(ask):
    Path("jobs.txt").write_text("JobID|Submit|ElapsedRaw|NNodes\n1|2026-07-06T07:00:00|7200|1\n")
    said = ask("report jobs.txt --nodes 1 --price-per-kwh 0 --tariff 'Mon 08:00-09:00=1'")
    assert said["cost"] == approx(said["energy_kwh"] / 2)


def test_trace_with_no_date_is_pointed_out(run):
    assert "does not say when it began" in run("report plain.swf --nodes 8")[1]
    assert "does not say when it began" not in run("report tokyo.swf --nodes 8")[1]


@pytest.mark.parametrize(
    ("jobs", "nodes"),
    [
        ([(0, 1, 1)], 1),
        ([(0, 60, 1), (1_700_000_000, 60, 1)], 2),
        ([(n * 86400, 600, 10_000) for n in range(9)], 10_000),
    ],
    ids=["a second", "decades", "10,000 nodes"],
)
def test_page_stays_small_at_the_extremes(run, ask, jobs, nodes):
    Path("odd.swf").write_text(swf(jobs))
    said = ask(f"report odd.swf --nodes {nodes} -o page.html")
    assert said["energy_kwh"] == approx(said["replay"]["energy_kwh"])
    assert Path("page.html").stat().st_size < 400_000


def test_page_takes_a_coarser_step_than_the_data_where_it_must(ask, run):
    Path("long.swf").write_text(swf([(0, 60, 1), (20 * 86400, 60, 1)]))
    assert len(ask("report long.swf --nodes 1 --step 15min")["timeline"]) > 1900
    page = run("report long.swf --nodes 1 --step 15min -o -")[1]
    assert "Boots, by hour" in page and page.endswith("</html>\n")


def test_script_draws_the_readmes_chart_as_valid_svg():
    from docs.chart import draw

    picture = ElementTree.fromstring(draw(Path("tokyo.swf"), nodes=8))
    assert "less than always on" in picture.findtext("{*}title")
    assert {path.get("class") for path in picture.findall(".//{*}path")} == {"busy", "idle", "changing", "asleep"}
