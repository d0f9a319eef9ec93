"""Any output of OpenPBS or PBS Professional, as a listing."""

import json
from typing import Any

from clues_engine.lrms.output import Output
from clues_engine.lrms.pbs.listing import JOBS, NODES, PRIVATE, QUEUES, SERVER, Listing, Record, checked
from clues_engine.lrms.pbs.text import read_text
from clues_engine.lrms.pbspro.loose_json import loads

_KINDS = {"nodes": NODES, "Jobs": JOBS, "Queue": QUEUES, "Server": SERVER}
_PROLOGUE = {"timestamp", "pbs_version", "pbs_server"}


def read(output: Output) -> Listing:
    if not output.start().lstrip().startswith("{"):
        return read_text(output)
    document = loads(output)
    key = next((key for key in _KINDS if key in document), None)
    # Of an empty queue, qstat prints the prologue alone.
    if key is None and (document.keys() - _PROLOGUE or "pbs_version" not in document):
        raise output.garbled("it lists no nodes, jobs, queues or server")
    members = document[key] if key else {}
    if not isinstance(members, dict) or not all(isinstance(each, dict) for each in members.values()):
        raise output.garbled(f"its {key} are not objects by name")
    records = {name: _flat(each) for name, each in members.items()}
    version, server, doubt = str(document.get("pbs_version", "")), str(document.get("pbs_server", "")), None
    if key == "nodes" and any("State" in each for each in records.values()):
        records = {name: _from_summary(each) for name, each in records.items()}
        doubt = "a summary leaves out who closed a node; save pbsnodes's output without -S"
    return checked(Listing(output, _KINDS[key or "Jobs"], records, version, server, doubt))


def written(jobs: Listing) -> bytes:
    document = {"pbs_version": jobs.version, "pbs_server": jobs.server, "Jobs": jobs.records}
    return json.dumps(document, indent=4).encode()


def _flat(attributes: dict[str, Any]) -> Record:
    record = {}
    for key, value in attributes.items():
        if key in PRIVATE:
            continue
        if isinstance(value, str):
            record[key] = value
        elif isinstance(value, dict):
            for name, each in value.items():
                record[f"{key}.{name}"] = _text(each)
        else:
            record[key] = _text(value)
    return record


def _text(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)


def _from_summary(row: Record) -> Record:
    """`pbsnodes -S` has totals, and with -j what is free before each."""
    record = {"state": row.get("State", ""), "jobs": row.get("jobs", "").strip("-")}
    for name in ("ncpus", "mem", "ngpus"):
        free, _, total = (row.get(f"{name} f/t") or row.get(name, "")).rpartition("/")
        record[f"resources_available.{name}"] = total
        if free.isdecimal() and total.isdecimal():
            record[f"resources_assigned.{name}"] = str(int(total[:18]) - int(free[:18]))
    return record
