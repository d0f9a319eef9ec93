"""Metrics, their alert rules and dashboard, the log, and how long history is kept."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from clues_engine.cli import main
from clues_engine.model.errors import InputError
from clues_engine.report import metrics
from tests.integration.folder_site import CHECKOUT, FolderSite
from tests.support import unavailable
from tests.world import World, sleeping

RULES = CHECKOUT / "monitoring/alerts.yml"


def promtool(*argv, **options):
    if not (program := Path("/opt/clues-lab/prometheus/bin/promtool")).exists():
        unavailable("needs promtool, which tests/lab/install-packages.sh unpacks")
    done = subprocess.run([program, *argv], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def values(families):
    return {
        "".join([s.name, *(f":{each}" for each in s.labels.values())]): s.value for f in families for s in f.samples
    }


def measured(world, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: world.now)
        return values(metrics.Metrics(lambda: world.site).collect())


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return FolderSite(tmp_path, clues_lrms_commands={"folders": ["false"]})


def test_metrics_tell_of_savings_delays_and_failures_while_the_scheduler_is_down(tmp_path, monkeypatch):
    world = sleeping(tmp_path, idle_time_s=0, boot_timeout_s=200)
    world.run(3600, every=300)
    world.machines["n1"].boots = False
    world.submit(time_limit_s=9000)
    world.run(600, every=60)
    succeeded_at = world.now - 60
    world.scheduler.write(replace(world.scheduler.read(), blind="it is down"))
    world.one_pass()
    (tmp_path / "scheduler.json").unlink()
    found = measured(world, monkeypatch)
    assert found["clues_last_success_timestamp_seconds"] == pytest.approx(succeeded_at, abs=20)
    assert [found[f"clues_nodes:{each}"] for each in ("awake", "asleep", "failed")] == [1, 1, 1]
    assert (found["clues_last_pass_failed"], found["clues_failures_24h:boot"], found["clues_delayed_jobs_24h"]) == (
        1,
        1,
        1,
    )
    assert 200 < found["clues_boot_delay_24h_mean_seconds"] < 600
    assert found["clues_energy_saved_24h_joules"] == pytest.approx(3 * 4000 * (95 - 9.75), rel=0.15)


def test_before_any_pass_the_last_success_is_zero_and_no_store_is_made(site, tmp_path, capsys):
    assert main(["metrics", "-i", str(site.inventory), "-o", str(tmp_path / "clues.prom")]) == 0
    text = (tmp_path / "clues.prom").read_text()
    assert "\nclues_last_success_timestamp_seconds 0.0\n" in text and not (tmp_path / "state.db").exists()
    promtool("check", "metrics", input=text)
    asked = re.findall(r"clues_\w+", RULES.read_text() + (CHECKOUT / "monitoring/dashboard.json").read_text())
    assert set(asked) <= set(re.findall(r"# TYPE (\w+)", text))
    (tmp_path / "state.db").write_text("no database, but long enough to be read as one\n" * 9)
    assert main(["metrics", "-i", str(site.inventory)]) == 1
    assert values(text_string_to_metric_families(capsys.readouterr().out)) == {"clues_store_readable": 0}


@pytest.mark.parametrize("words", [("metrics", "--watch", "--port"), ("reconcile", "--watch", "--metrics-port")])
def test_metrics_are_served_on_loopback_alone(site, words):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    argv = [sys.executable, "-m", "clues_engine", *words, str(port), "-i", site.inventory]
    with subprocess.Popen(argv, stderr=subprocess.PIPE) as process:
        try:
            process.stderr.readline()
            text = build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics").read().decode()
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(("127.0.0.2", port))
        finally:
            process.terminate()
    assert values(text_string_to_metric_families(text))["clues_nodes:awake"] == 2 and process.returncode == 0


def test_scrapes_take_turns_to_read_the_inventory():
    steps = []

    def load():
        steps.append("begin")
        time.sleep(0.01)
        steps.append("end")
        raise InputError("it is being edited")

    collector = metrics.Metrics(load)
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda _: values(collector.collect()), range(3)))
    assert steps == ["begin", "end"] * 3 and answers == [{"clues_store_readable": 0}] * 3


def test_every_alert_fires_on_its_cause_and_none_on_a_healthy_site(tmp_path):
    rules = yaml.safe_load(RULES.read_text())["groups"][0]["rules"]
    causes = {
        "CluesNoSuccessfulPass": ("clues_last_success_timestamp_seconds", "0+60x300", "0x300"),
        "CluesMetricsMissing": ("clues_store_readable", "1x300", "0x300"),
        "CluesJobWaitsForBoot": ("clues_longest_boot_wait_seconds", "100x300", "0+60x300"),
        "CluesSleepingStopped": ('clues_mode{mode="no_sleep"}', "0x300", "1x300"),
        "CluesPaused": ('clues_mode{mode="paused"}', "0x300", "1x300"),
        "CluesNodesQuarantined": ("clues_nodes_quarantined", "0x300", "2x300"),
    }
    assert [rule["alert"] for rule in rules] == list(causes)
    tests = []
    for firing in (None, *causes):
        series = [
            {"series": name, "values": bad if alert == firing else good} for alert, (name, good, bad) in causes.items()
        ]
        expected = [{"labels": f'{{alertname="{firing}"}}', "value": 1}] if firing else []
        query = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "290m",
            "exp_samples": expected,
        }
        tests.append({"interval": "1m", "input_series": series, "promql_expr_test": [query]})
    panels = json.loads((CHECKOUT / "monitoring/dashboard.json").read_text())["panels"]
    queries = [
        {"record": f"panel{panel['id']}{each['refId']}", "expr": each["expr"]}
        for panel in panels
        for each in panel["targets"]
    ]
    (tmp_path / "panels.yml").write_text(json.dumps({"groups": [{"name": "panels", "rules": queries}]}))
    (tmp_path / "tests.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    promtool("check", "rules", RULES, tmp_path / "panels.yml")
    promtool("test", "rules", tmp_path / "tests.yml")


def test_log_has_a_line_for_each_event_and_none_for_a_pass_with_no_news(tmp_path):
    log = tmp_path / "log"
    world = World(tmp_path, ["n1"], idle_time_s=0, log_file=str(log))
    world.run(180)
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert [each["event"] for each in lines] == ["close", "stop", "power_off", "pass", "stopped", "pass"]
    assert (lines[0]["node"], lines[0]["level"], lines[0]["time"][:13]) == ("n1", "info", "2027-01-15T08")
    world.site = replace(world.site, settings=replace(world.site.settings, log_file=str(tmp_path / "no" / "log")))
    world.submit()
    result = world.one_pass().result
    assert list(result.woken) == ["n1"] and "clues_log_file" in result.errors[0]


def test_history_beyond_its_retention_is_forgotten_but_not_by_a_pass_whose_clock_has_jumped(tmp_path):
    world = sleeping(tmp_path, idle_time_s=0, history_retention_s=2 * 86400)
    began = world.store.ledger.extent()[0]
    world.wait(86400 * 365)
    world.one_pass()
    world.wait(-86400 * 365)
    world.run(86400, every=3600)
    assert world.store.history("n1", 9) and world.store.ledger.extent()[0] < began + 900
    world.run(3 * 86400, every=43200)
    world.run(120)
    assert not world.store.history("n1", 9) and world.store.ledger.extent()[0] > began + 86400


def test_bash_completes_commands_and_options():
    script = 'eval "$(clues completion bash)"; for line in "rec" "reconcile --wa"; do COMP_WORDS=(clues $line); '
    script += (
        'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); COMPREPLY=(); _clues_completion clues; echo "${COMPREPLY[@]}"; done'
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    assert subprocess.check_output(["bash", "-c", script], env=os.environ | {"PATH": path}) == b"reconcile\n--watch\n"
