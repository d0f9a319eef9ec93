"""The public names that the commands print: JSON keys, CSV columns, the log's keys, metrics and playbooks' summaries.

The commands really run, in this process, on a stand-in for Slurm. Only where one would log in to nodes is the
result of that work given to it, made of the product's own types.
"""

import json
import re
import shlex
from pathlib import Path
from unittest.mock import Mock, patch

from ansible_collections.clues.energy.plugins.module_utils.agent import images as agent_images
from ansible_collections.clues.energy.plugins.module_utils.agent import store as agent_store
from ansible_collections.clues.energy.plugins.plugin_utils import door, enquiries, ordering
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from clues_engine.cli import clues
from clues_engine.control import advice, doctor, work
from clues_engine.control.errands import images
from clues_engine.demo import day
from clues_engine.model.errand import Calibration, Handover, HostResult, JobEnd, JobResult
from clues_engine.sharing import BatchJob
from clues_engine.site import cache
from clues_engine.site.source import Source
from tests.integration.sharing import batch
from tests.integration.sharing.local import Site, member
from tests.integration.test_slurm_commands import StandIn
from tests.unit.slurm.samples import NOON, config, job, node, partition

# Keys that are the site's own words, and not ours.
_DATA = re.compile(r"(like-)?n\d|\d+|gpu|cad|all")
_INVENTORIES = ("inventory", "clues_nodes")
_HANDOVER = Handover(
    jobs=(JobResult(id="7", user="ann", hosts=("n1",), outcome=JobEnd.SAVED),), hosts={"n1": HostResult(deadline_at=1)}
)
_INVENTORY = """
[clues_nodes]
n1 clues_frequencies=2300=171,1900=151
n2 clues_lend=19:00-07:00
n3 clues_slurm_mode=native clues_power_off_command=/bin/true
[clues_nodes:vars]
clues_dry_run=true
clues_cpus=8
clues_power=command
clues_power_on_command=/bin/true
clues_power_status_command=/bin/true
clues_delay_budget=1m
clues_tariff=Mon-Sun = 0.2
clues_slurm_bin_dir={0}
clues_public_dir={0}/desk
clues_log_file={0}/log
"""
_FILES = {
    "jobs.swf": "".join(f"{n} {n * 5000} 0 600 8 -1 -1 8 900 -1 1 1 1 -1 1 -1 -1 -1\n" for n in range(1, 4)),
    "graph.yml": "tasks: [{id: first, command: 'true', time: 1s}]",
    "problem.json": '{"deadline_s": 9, "aggregate_mb_s": [9], "jobs": [{"id": "a", "size_mb": 1, "unsaved_cpu_s": 9}]}',
    "original/clues2.cfg": "[general]\nLRMS_CLASS=cluesplugins.slurm\nPOWERMANAGER_CLASS=cluesplugins.ipmi\nODD=1\n",
    "original/ipmi.hosts": "192.0.2.1 n1\n",
}


def keys(document, above=""):
    if isinstance(document, list):
        for each in document:
            yield from keys(each, f"{above}[]")
    elif isinstance(document, dict):
        for key, value in document.items():
            path = f"{above}.{'*' if _DATA.fullmatch(key) else key}"
            yield from [] if path.endswith("*") else [path]
            yield from keys(value, path)


class Listener:
    def __init__(self):
        self.names = set()

    def run(self, line):
        result = CliRunner().invoke(clues, shlex.split(line), catch_exceptions=False, standalone_mode=False)
        assert result.stdout, f"clues {line}: {result.stderr}"
        return result.stdout

    def json(self, command, arguments="-i hosts"):
        document = json.loads(self.run(f"{command} --json {arguments}"))
        ours = {key: None if key in _INVENTORIES else value for key, value in document.items()}
        self.names |= {f"json clues {command} {key}" for key in keys(ours)}
        return document

    def sheets(self, command, folder):
        for path in Path(folder).iterdir():
            self.names |= {f"csv clues {command} {path.name} {each}" for each in path.read_text().split()[0].split(",")}


def _lay_out(folder):
    (folder / "original").mkdir()
    for name, text in (_FILES | {"hosts": _INVENTORY.format(folder)}).items():
        (folder / name).write_text(text)
    slurm = StandIn(folder)
    idle = {"last_busy": "2020-01-01T00:00:00"}
    slurm.says(
        nodes=node("n1", gres="gpu:1", **idle) + node("n2", **idle) + node("n3", state="IDLE+DRAIN"),
        partitions=partition(nodes="n[1-3]"),
        config=config(),
        jobs=job(7),
        licenses="LicenseName=cad Total=1 Used=0 Free=1 Reserved=0 Remote=no\n",
        reservations=f"ReservationName=r StartTime={NOON} EndTime=2030-02-01T00:00:00 Duration=1 Nodes=n2 NodeCnt=1 "
        "CoreCnt=4 Features=(null) PartitionName=(null) Flags=SPEC_NODES TRES=cpu=8 Users=ann Groups=(null) "
        "Accounts=(null) Licenses=(null) State=INACTIVE BurstBuffer=(null) Watts=n/a MaxStartDelay=(null)\n",
    )
    slurm.queue("7 PENDING\n")


def _operating(heard):
    with patch("clues_engine.cli.passes._follow_up", return_value=(_HANDOVER, [])):
        heard.json("reconcile")
    with patch("clues_engine.control.errands.sending.follow_up", return_value=_HANDOVER):
        heard.json("release")
    for command in ("disable", "enable", "resetstate", "why", "shownode", "nodeinfo", "poweron", "poweroff"):
        heard.json(command, "-i hosts n1")
    for command in ("plan", "status", "restore", "pause", "resume"):
        heard.json(command)
    for command in ("poweron n1", "poweroff n1", "restore"):
        verb, _, nodes = command.partition(" ")
        heard.json(verb, f"-i hosts --check {nodes}")
    heard.json("why", "-i hosts --job 7")
    heard.json("native setup", "-i hosts --check programs")
    heard.json("prime", "-i hosts jobs.swf")
    heard.json("import", "original")
    heard.json("checkpoint plan", "problem.json")
    number = heard.json("request", "-i hosts --nodes 1")["id"]
    heard.json("requests")
    heard.json("req_get")
    heard.json("requests", f"-i hosts --cancel {number}")
    heard.names |= {f"log {key}" for line in Path("log").read_text().splitlines() for key in json.loads(line)}
    for family in text_string_to_metric_families(heard.run("metrics -i hosts")):
        heard.names |= {" ".join(("metric", family.name, *each.labels)) for each in family.samples}


def _summaries(heard):
    """What the playbooks give to set_stats. Below its top keys, a report's is the JSON of `clues report`."""
    site = cache.load(Source(inventories=(str(Path("hosts").absolute()),))).site
    given = {"ansible_play_hosts_all": [host.name for host in site.hosts], "order_nodes": "n1"}

    def hear(name, *answers):
        heard.names |= {f"summary {name} {key}" for each in answers for key in keys(each["summary"])}

    with patch.object(door, "site_of", return_value=site), patch.object(door, "carry_out", return_value=_HANDOVER):
        for name in ("reconcile", "release"):
            checked, begun = (door.begin(given, check=check, release=name == "release") for check in (True, False))
            errand = Path(door.saved(work.Work.read(Path(begun["work"]))))
            hear(name, checked, begun, door.finish(Path(begun["work"])), door.follow_up(errand, None))
        for verb, unset in {"wake": {}, "sleep": {}, "restore": {"order_nodes": ""}}.items():
            hear(verb, *(ordering.advance(verb, given | unset, lambda _: None, check=check) for check in (True, False)))
        hear("resume", enquiries.resume(given, check=False))
        hear("status", enquiries.status(given))
        hear("report", {"summary": dict.fromkeys(enquiries.report(given, check=False)["summary"])})


def _on_captures(heard):
    heard.json("capture", "-i hosts saved")
    heard.json("inspect", " ".join(map(str, Path("saved").glob("scontrol-*.txt"))))
    heard.json("init", "--from saved")
    Path("queue").mkdir()
    for name in ("nodes", "jobs", "partitions"):
        Path(f"queue/scontrol-{name}.txt").write_text(Path(f"{name}.out").read_text())
    Path("queue/time.txt").write_text(f"{NOON}+00:00")
    heard.json("advise", "-i hosts --from queue")
    with patch.object(advice, "undo", return_value=advice.Outcome()):
        heard.json("advise", "-i hosts --undo")


def _replaying(heard):
    heard.json("replay", "jobs.swf --nodes 1 --cores-per-node 8 --export exported")
    heard.json("replay", "jobs.swf -i hosts --scheduler energy --export exported")
    heard.sheets("replay", "exported")
    heard.json("tune", "jobs.swf --nodes 1 --cores-per-node 8 --workers 1")
    heard.json("report", "jobs.swf --nodes 1 --cores-per-node 8 --tariff Mon-Sun=0.2 --csv sheets")
    heard.sheets("report", "sheets")


def _through_nodes(heard):
    errands = "clues_engine.control.errands"
    links = Mock(ask=lambda names, event, *_, **__: {name: {"event": event, "value": 1} for name in names})
    measured = images.calibrate(Mock(hosts=["n1"]), Calibration(size_mb=1, most_writers=1), links)
    with patch.object(agent_store, "scan", return_value=[agent_store.Entry("0-7-key.image", 1, 1, b"")]):
        listed = agent_images.listing(Mock(key=b"key"))
    for command, found in {"calibrate": measured, "list": listed, "prune": listed}.items():
        with patch(f"{errands}.images.hosts_with_a_store"), patch(f"{errands}.sending.send", return_value=found):
            heard.json(f"checkpoint {command}")
    with (
        patch(f"{errands}.migration.prepare", return_value=([], None)),
        patch(f"{errands}.sending.send", return_value=_HANDOVER),
    ):
        heard.json("migrate", "-i hosts 7")
    for command, module in {"checkpoint": "installing", "frequency": "frequencies"}.items():
        with patch(f"{errands}.{module}.install", return_value={"n1": work.Outcome(ok=True)}):
            heard.json(f"{command} setup")
    with patch.object(doctor, "examine", return_value=[doctor.Finding("store", True, "fine")]):
        heard.json("doctor")
    with patch.object(day, "run_day", return_value=day.Outcome(jobs=1)):
        heard.json("demo", "")


def _sharing(heard, folder, monkeypatch):
    site = Site(folder)
    site.publish(member("n1"), licences=(("cad", 1),))
    for command in ("hosts", "load"):
        heard.json(command, "--public-dir public")
        heard.json(command, "--public-dir public --shared")
    heard.json("discover", "--public-dir public")
    heard.json("graph plan", "--public-dir public graph.yml")
    heard.json("graph run", "--public-dir public graph.yml")
    batch.install(site, monkeypatch, slurm=batch.RESOURCES)
    ended = BatchJob(id="7", manager="slurm", state="done")
    with patch("clues_engine.sharing.Network.jobs", return_value=[ended]):
        heard.json("submit", "--public-dir public --wait true")
        heard.json("jobs", "--public-dir public")


def names(folder, monkeypatch):
    monkeypatch.chdir(folder)
    for name in ("XDG_CACHE_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(folder / name))
    _lay_out(folder)
    heard = Listener()
    for part in (_operating, _summaries, _on_captures, _replaying, _through_nodes):
        part(heard)
    _sharing(heard, folder, monkeypatch)
    return heard.names
