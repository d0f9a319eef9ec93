"""The answers to `status` and `why`."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import Any

from msgspec import to_builtins

from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import Job
from clues_engine.model.nodeset import fold
from clues_engine.model.plan import JobFate, Plan
from clues_engine.model.reasons import JobReason
from clues_engine.model.site import Site
from clues_engine.model.state import Entry, PassResult, State

_POWER = {True: "on", False: "off", None: None}


def moment(at: float | None) -> str | None:
    return None if at is None else datetime.fromtimestamp(at).astimezone().isoformat(timespec="seconds")


def nodes_json(site: Site, state: State, snapshot: Snapshot | None, plan: Plan | None) -> dict[str, dict[str, Any]]:
    """Failure, occupancy and power are separate fields. Without a scheduler, what the store knows is still there."""
    nodes = {node.name: node for node in snapshot.nodes} if snapshot else {}
    rows = {}
    for host in site.hosts:
        node, record = nodes.get(host.node_name), (plan or state).records.get(host.name)
        fate = plan.fates[host.name] if plan else None
        action = next((verb for verb in ("wake", "sleep", "open") if plan and host.name in getattr(plan, verb)), None)
        rows[host.name] = {
            "node_name": host.node_name,
            "pool": plan.pools.get(host.name) if plan else host.pool,
            "phase": record.phase.value if record else None,
            "since": moment(record.since) if record else None,
            "power": _POWER[record.powered] if record else None,
            "scheduler_state": node.state if node else None,
            "busy": node.busy if node else None,
            "enabled": host.name not in state.disabled,
            "dry_run": host.dry_run,
            "failures": record.boot_failures + record.stop_failures if record else 0,
            "error": (record and record.error) or None,
            "action": action,
            "reason": fate.reason.value if fate else None,
            "explanation": str(fate) if fate else None,
        }
    return rows


def site_json(state: State, last: PassResult | None) -> dict[str, Any]:
    last_pass = {"at": moment(last.at), "ok": last.ok, "error": last.error or None} if last else None
    return {"mode": state.control.mode.value, "last_pass": last_pass}


def table_rows(rows: dict[str, dict[str, Any]], plan: Plan | None) -> list[tuple[str, ...]]:
    """Nodes that are alike share a row."""
    groups = defaultdict(list)
    for name, row in rows.items():
        why = plan.fates[name].reason.sentence if plan else ""
        why = f"next pass: {row['action']}; {why}" if row["action"] else why
        notes = [f"{row['failures']} failed" if row["failures"] else "", "" if row["enabled"] else "disabled"]
        notes.append("dry run" if row["dry_run"] else "")
        phase = ", ".join(filter(None, (row["phase"] or "-", *notes)))
        groups[phase, row["scheduler_state"] or "-", why].append(name)
    return [(fold(names), *columns) for columns, names in groups.items()]


def headline(rows: dict[str, dict[str, Any]], last: PassResult | None) -> str:
    phases = ", ".join(
        f"{count} {phase}" for phase, count in Counter(row["phase"] or "unknown" for row in rows.values()).items()
    )
    if last is None:
        return f"{phases}; no pass has run yet"
    return f"{phases}; last pass at {moment(last.at)}" + ("" if last.ok else f" failed: {last.error}")


def history_json(entries: list[Entry]) -> list[dict[str, Any]]:
    return [to_builtins(entry) | {"at": moment(entry.at)} for entry in entries]


def why_lines(name: str, row: dict[str, Any], entries: list[Entry]) -> list[str]:
    doing = {"wake": "is to be woken", "sleep": "is to sleep", "open": "is to be opened"}.get(row["action"])
    lines = [f"{name} {doing or 'is ' + (row['phase'] or 'left alone')}: {row['explanation']}"]
    if doing and row["dry_run"]:
        lines.append("  but clues_dry_run is on, so nothing is touched")
    facts = {
        "scheduler": "scheduler_state",
        "pool": "pool",
        "since": "since",
        "BMC last said": "power",
        "failures": "failures",
    }
    lines += [f"  {label}: {row[key]}" for label, key in (facts | {"last error": "error"}).items() if row[key]]
    for entry in entries:
        failed = "" if entry.ok else " FAILED"
        words = "; ".join(filter(None, (entry.cause, entry.output)))
        lines.append(f"  {moment(entry.at)} {entry.event}{failed}" + (f": {words}" if words else ""))
    return lines


def job_json(job: Job, plan: Plan, site: Site) -> dict[str, Any]:
    fate = plan.jobs.get(job.id) or JobFate(JobReason.NOT_PENDING, job.nodes)
    hosts = {host.node_name: host.name for host in site.hosts}
    names = sorted(hosts.get(name, name) for name in fate.nodes)
    held_back = {name: str(plan.fates[name]) for name in names if name in plan.fates and name not in plan.wake}
    return {
        "id": job.id,
        "state": job.state.value,
        "scheduler_reason": job.reason,
        "reason": fate.reason.value,
        "explanation": fate.reason.sentence,
        "nodes": names,
        "wake": [name for name in names if name in plan.wake],
        "not_woken": held_back if fate.reason in (JobReason.WAKES, JobReason.NODES_UNAVAILABLE) else {},
        "dry_run": any(name in plan.wake and name not in plan.actions.wake | plan.actions.power_up for name in names),
    }
