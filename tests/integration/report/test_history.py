"""`clues report` on what passes have recorded."""

import csv
import re
import time
from datetime import datetime
from pathlib import Path

import pytest
from pytest import approx

from clues_engine.model.ledger import PERIOD_S, Delay
from tests.integration.report.recorded import HOUR, MONDAY, Recorded, event, readings, uses

MANUAL = Path(__file__).resolve().parents[3] / "docs/report.md"


def pick(said, keys):
    return [said[key] for key in keys.split()]


def sheet(name):
    with Path("out", f"{name}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def watts(said, pool="main"):
    return {row["state"]: (row["watts"], row["source"]) for row in said["watts"] if row["pool"] == pool}


def test_energy_is_time_in_each_state_at_its_watts_and_always_on_idles_instead(site, ask):
    site.record(uses(MONDAY, 10, busy=2, work=1.5, idle=1, booting=1, stopping=1, off=3))
    said = ask()
    # Busy: 2 x 100 + 1.5 x 200 W.
    assert pick(said, "energy_kwh always_on_energy_kwh saved_kwh") == approx([9.8, 11, 1.2])
    assert said["waste_kwh"] == approx(0.9 + 1.9 + 1.4)
    assert pick(said, "start end source") == [MONDAY, MONDAY + 10 * HOUR, "history"]
    assert sum(row["energy_kwh"] for row in said["watts"]) == approx(9.8)


def test_unseen_time_and_other_peoples_nodes_count_on_neither_side_and_are_told(site, ask, run):
    site.record(uses(MONDAY, 1, off=1, other=3) + uses(MONDAY + 3 * HOUR, 1, off=1))
    said = ask()
    assert pick(said, "energy_kwh always_on_energy_kwh unobserved_s unknown_node_s") == [0.02, 0.2, 7200, 10800]
    assert "2h that no pass saw (50.0% of the period)" in run("report")[1]
    assert "3 node-hours of nodes that had failed" in run("report")[1]


def test_without_rates_nothing_is_invented_and_the_summary_says_how_to_set_them(site, ask, run):
    site.record(uses(MONDAY, 1, idle=1))
    assert pick(ask(), "cost saved_cost co2_kg saved_co2_kg") == [None] * 4
    assert re.search(r"cost +not known: set clues_price_per_kwh.*\nCO2 +not known: set clues_carbon", run("report")[1])


def test_money_and_carbon_are_of_the_facility_and_flags_override_the_inventory(site, ask):
    site.describe(price_per_kwh=0.2, pue=1.5, carbon_factor="200g", currency="EUR")
    site.record(uses(MONDAY, 10, off=10))
    keys = "energy_kwh facility_energy_kwh cost always_on_cost saved_cost co2_kg saved_co2_kg"
    assert pick(ask(), keys) == approx([1, 1.5, 0.3, 3, 2.7, 0.3, 2.7])
    assert pick(ask("report --pue 1 --price-per-kwh 0 --carbon-factor 1kg"), keys) == approx([1, 1, 0, 0, 0, 1, 9])


@pytest.mark.parametrize(("zone", "cost"), [("UTC", 0), ("Europe/Madrid", 0), ("Asia/Kolkata", 1.5), ("Asia/Tokyo", 4)])
def test_tariff_follows_the_sites_clock(site, ask, zone, cost):
    site.describe(price_per_kwh=0, tariff={"Mon-Fri 08:00-22:00": 1}, timezone=zone)
    site.record(uses(MONDAY, 4, idle=10))
    assert ask()["cost"] == approx(cost)


def test_price_that_changes_within_a_period_or_over_the_weeks_end_is_shared_out(site, ask):
    site.record(uses(MONDAY - HOUR, 2, idle=10))
    assert ask("report --price-per-kwh 0 --tariff 'Sun 23:50-00:20=6'")["cost"] == approx(3)


def test_days_and_prices_follow_summer_time(site, ask):
    site.describe(timezone="Europe/Madrid", price_per_kwh=0, tariff="Sun 01:00-04:00 = 1")
    site.record(uses(datetime.fromisoformat("2026-03-28T00:00+01:00").timestamp(), 47, idle=10))
    days = ask("report --step day")["timeline"]
    assert [pick(day, "observed_s cost") for day in days] == [[24 * HOUR, 0], [23 * HOUR, approx(2)]]


@pytest.mark.parametrize(("step", "rows"), [("15min", 112), ("hour", 28), ("day", 3), ("week", 2), ("month", 2)])
def test_timeline_adds_up_to_the_whole_at_every_step(site, ask, step, rows):
    site.record(uses(MONDAY - 26 * HOUR, 28, busy=1, off=3, jobs=2), events=[event(MONDAY, "n1", "wake")])
    said = ask(f"report --step {step} --price-per-kwh 0.3")
    assert len(said["timeline"]) == rows
    for key in ("energy_kwh", "saved_cost", "asleep_node_s", "observed_s", "jobs", "boots"):
        assert sum(row[key] for row in said["timeline"]) == approx(said[key])


def test_adjoining_periods_share_out_the_history(site, ask):
    noon = MONDAY + 12 * HOUR
    boots = [event(at, "n1", "wake") for at in (MONDAY - 1, noon - 1, noon, noon + 1)]
    site.record(uses(MONDAY, 24, idle=10), events=boots)
    before, after = ask("report --since 2026-03 --until 2026-03-02T12:07"), ask("report --since '2026-03-02 12:07'")
    assert (pick(before, "energy_kwh boots"), pick(after, "energy_kwh boots")) == ([12, 1], [12, 2])
    assert ask("report --since 2026-03-02T12:00 --timezone Asia/Tokyo")["start"] == MONDAY + 3 * HOUR


def test_period_may_be_a_time_ago(site, ask, monkeypatch):
    site.record(uses(MONDAY, 24, idle=10))
    monkeypatch.setattr(time, "time", lambda: MONDAY + 24 * HOUR)
    assert ask("report --since 6h --until 1h")["energy_kwh"] == 5


def test_delays_are_averaged_over_all_jobs_and_the_longest_are_named(site, ask):
    delays = [Delay(at=MONDAY, job=f"j{n}", pool="main", delay_s=n) for n in (30, 31, 4000)]
    site.record(uses(MONDAY, 1, busy=1, jobs=5), delays=delays)
    said = ask()
    assert pick(said, "jobs delayed_jobs mean_boot_delay_s p95_boot_delay_s") == [20, 3, 203.05, 31]
    assert [row["jobs"] for row in said["delays"]] == [1, 1, 0, 0, 0, 0, 0, 1]
    assert [row["job"] for row in said["longest_delays"]] == ["j4000", "j31", "j30"]


def test_boots_and_failures_are_counted_by_node_even_for_one_that_has_left(site, ask):
    names = ("wake", "boot_failed", "wake", "came_up", "sleep_refused", "not_stopped", "stop_hung")
    events = [event(MONDAY + n, "n2", name, f"words {n}") for n, name in enumerate(names)]
    site.record(uses(MONDAY, 1, idle=4), events=[*events, event(MONDAY, "gone", "wake")])
    said = ask()
    nodes = {row.pop("node"): list(row.values()) for row in said["nodes"]}
    assert pick(said, "boots failed_boots failed_stops max_node_boots") == [3, 1, 3, 2]
    assert list(nodes) == ["n1", "n2", "n3", "n4", "gone"]
    assert nodes["n2"] == [2, 1, 3, MONDAY + 6, "words 6"]


def test_each_host_brings_its_own_watts_and_one_that_has_left_takes_its_pools(site, ask):
    gpu = {"clues_pool": "gpu", "clues_idle_watts": 250}
    site.describe({"n1": {}, "n2": {}, "g1": gpu})
    groups = [("main", "n1"), ("main", "g1"), ("gpu", "gone"), ("old", "gone")]
    site.record([use for pool, host in groups for use in uses(MONDAY, 1, pool, host, idle=1)])
    said = ask()
    assert {row["pool"]: row["energy_kwh"] for row in said["pools"]} == {"main": 0.35, "gpu": 0.25, "old": 0.1}
    assert "no longer has gone" in said["notes"][0]
    assert said["observed_s"] == HOUR


def test_readings_replace_the_model_in_the_states_and_pools_that_they_cover(site, ask):
    taken = readings(10, 0, 80) + readings(10, 0.5, 180) + readings(5, 1, 280) + readings(9, None, 4)
    site.record(uses(MONDAY, 10, busy=1, idle=1, off=1) + uses(MONDAY, 10, "other", idle=1), readings=taken)
    said = ask()
    assert watts(said) == {
        "busy": (280, "measured"),
        "idle": (80, "measured"),
        "booting": (200, "modelled"),
        "stopping": (150, "modelled"),
        "asleep": (10, "modelled"),
    }
    assert watts(said, "other")["idle"] == (100, "modelled")
    assert [pick(row, "readings nodes_read") for row in said["watts"][:2]] == [[15, 2], [10, 2]]
    assert pick(said, "energy_kwh always_on_energy_kwh measured_share") == approx([4.7, 5.4, 3.6 / 4.7], abs=1e-4)


@pytest.mark.parametrize(
    "taken",
    [readings(50, None, 0), readings(40, 0.1, 130), readings(50, 0, 80, at=MONDAY - PERIOD_S)],
    ids=["of no watts", "of nearly idle nodes", "from before the period"],
)
def test_poor_readings_leave_the_model_in_place(site, ask, taken):
    site.record(uses(MONDAY, 1, busy=1, idle=1, off=1), readings=taken)
    assert pick(ask(), "energy_kwh measured_share") == [0.41, 0]


@pytest.mark.parametrize("taken", [readings(10, 0, 500), readings(20, 0.5, 40), readings(10, None, 400)])
def test_model_gives_way_where_readings_contradict_it(site, ask, taken):
    site.record(uses(MONDAY, 1, busy=1, idle=1, off=1), readings=taken)
    found = watts(ask())
    assert found["busy"][0] >= found["idle"][0] >= found["asleep"][0] > 0


def test_default_watts_and_a_dry_run_are_pointed_out(site, ask):
    site.describe(dry_run=True, **dict.fromkeys(("busy_watts", "idle_watts", "boot_watts")))
    site.record(uses(MONDAY, 1, idle=4))
    dry, defaults = ask()["notes"]
    assert "clues_dry_run is on for 4 of 4" in dry and "Taurus" in defaults


def test_empty_history_says_why_and_no_store_is_made(site, run, ask):
    code, out, _ = run("report -o page.html --csv out")
    assert (code, site.store_path.exists(), sheet("summary")) == (0, False, [])
    assert f"no store at {site.store_path}" in out
    assert "There is no store" in Path("page.html").read_text()
    site.record()
    assert "recorded no time yet" in run("report")[1]
    site.record(uses(MONDAY, 1, idle=1) + uses(MONDAY + 9 * HOUR, 1, idle=1))
    for period in ("--since 2027-01-01", "--until 2026-03-02", "--since 2026-03-02T02:00 --until 2026-03-02T03:00"):
        said = ask(f"report {period}")
        assert said["timeline"] == [] and "runs from 2026-03-02 00:00 to 2026-03-02 10:00" in said["notes"][0]


def test_csv_has_the_json_rows_with_local_times(site, ask):
    delay = Delay(at=MONDAY, job="7", pool="main", delay_s=90)
    site.record(uses(MONDAY, 2, booting=1), delays=[delay], events=[event(MONDAY, "n1", "boot_failed")])
    said = ask("report --csv out --timezone Europe/Madrid")
    for name in ("timeline", "pools", "watts", "delays", "longest_delays", "nodes"):
        assert [set(row) for row in sheet(name)] == [set(row) for row in said[name]]
    assert pick(sheet("summary")[0], "start saved_kwh cost") == ["2026-03-02T01:00:00+01:00", "-0.2", ""]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r\n=1", "x;=1", 'x;"=1', 'a,"b'])
def test_names_are_no_formulas_in_csv(site, run, name):
    delay = Delay(at=MONDAY, job=name, pool=name, delay_s=1)
    site.record(uses(MONDAY, 1, name, idle=1), delays=[delay], events=[event(MONDAY, name, "boot_failed", name)])
    run("report --csv out")
    cells = [*pick(sheet("longest_delays")[0], "job pool"), *pick(sheet("nodes")[-1], "node last_failure")]
    assert len({*cells, sheet("pools")[0]["pool"], sheet("watts")[0]["pool"]}) == 1
    assert not re.search(r'(^|;)[\s"]*[=+@-]', cells[0])


def test_manual_names_every_key_and_option(site, ask, run):
    site.record(uses(MONDAY, 1, idle=1), delays=[Delay(at=MONDAY, job="7", pool="main", delay_s=90)])
    said = ask("report --tariff Mon-Sun=1")
    rows = [each[0] for each in said.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
    keys = {key for row in (said, said["rates"], said["rates"]["tariff"][0], *rows) for key in row}
    own = set(re.findall(r"--[a-z-]+", run("report -h")[1])) - set(re.findall(r"--[a-z-]+", run("replay -h")[1]))
    assert {name for name in keys | own if not re.search(f"`{name}[` ]", MANUAL.read_text())} == set()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--since yesterday", "write a date such as"),
        ("--since 01/02/2026", "write a date such as"),
        ("--since 2026", "write a date such as"),
        ("--until 2026-02-30", "--until cannot be"),
        ("--since 2026-03-02 --until 2026-03-02", "is not before"),
        ("--price-per-kwh 0,21", "decimal point"),
        ("--price-per-kwh nan", "decimal point"),
        ("--pue 0.9", "from 1 to 5"),
        ("--carbon-factor 230", "with its unit"),
        ("--timezone Mars/Olympus", "tz database"),
        ("--tariff Mon-Fri=0.3", "no price for Saturday 00:00"),
        ("--tariff Mon-Fri=0.3 --tariff 22-6=0.1", "overlap"),
        ("--nodes 4", "--nodes belongs to a report of a replay"),
        ("jobs.swf --since 1d", "--since belongs to a report of the live history"),
        ("-o report.csv", "must end in .html"),
        ("-o nowhere/report.html", "no folder nowhere"),
        ("-o - --json", "cannot both go to standard output"),
        ("--csv state.db/out", "cannot be written"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(site, run, line, words):
    site.record(uses(MONDAY, 1, idle=1))
    code, out, err = run(f"report {line}")
    assert (code, out) == (2, "")
    assert words in err and err.lower().count("error") == 1


def test_pools_in_two_zones_need_one_chosen(site, run):
    site.describe({"n1": {}, "n2": {"clues_timezone": "Asia/Tokyo"}})
    assert "choose the report's with --timezone" in run("report")[2]
    assert run("report --timezone UTC")[0] == 0


def test_real_passes_leave_a_history_that_the_report_reads(site, world, ask):
    site.site = world.site
    world.run(2400, every=120)
    world.submit()
    world.run(720, every=60)
    said = ask()
    assert pick(said, "jobs delayed_jobs boots failed_boots") == [1, 1, 1, 0]
    assert said["saved_kwh"] > 0 and said["unobserved_s"] < 60
    assert said["busy_node_s"] == approx(300, abs=61)


def test_rates_come_from_a_real_inventory_and_no_scheduler_is_asked(tmp_path, ask):
    Recorded(tmp_path).record(uses(MONDAY + 7 * HOUR, 2, idle=10))
    Path("site.yml").write_text(f"""\
clues_nodes:
  hosts: {{n1: }}
  vars:
    clues_state_url: {tmp_path}/state.db
    clues_slurm_bin_dir: {tmp_path}/none
    clues_idle_watts: 100
    clues_timezone: UTC
    clues_price_per_kwh: 0.10
    clues_tariff:
      Mon-Fri 08:00-22:00: 0.30
    clues_currency: €
    clues_pue: 2
    clues_carbon_factor: 250 gCO2e/kWh
""")
    said = ask("report -i site.yml")
    assert (said["cost"], said["co2_kg"], said["rates"]["currency"]) == (0.8, 1, "€")
