"""What needs no pass: the playbooks status, report and resume, and the question whether a node may be removed."""

import time
from collections.abc import Mapping
from math import inf
from pathlib import Path
from typing import Any

import msgspec

from clues_engine.control import restoring
from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import fold
from clues_engine.model.state import Mode
from clues_engine.site.build import build_site
from clues_engine.store.store import Store

from . import door


def status(task_vars: Mapping[str, Any]) -> dict[str, Any]:
    from clues_engine.control.observe import overview
    from clues_engine.report import status as report

    site, limit = door.site_of(task_vars), door.limit_of(task_vars)
    seen = overview(site)
    rows = report.nodes_json(site, seen.state, seen.snapshot, seen.plan)
    rows = {name: row for name, row in rows.items() if name in limit}
    lines = [f"{nodes}: {phase}; {state}; {why}" for nodes, phase, state, why in report.table_rows(rows, seen.plan)]
    lines += [report.headline(rows, seen.last_pass), *(seen.plan.warnings if seen.plan else ())]
    errors = [seen.error] if seen.error else []
    return door.told(lines, errors=errors, nodes=rows, **report.site_json(seen.state, seen.last_pass))


def report(task_vars: Mapping[str, Any], *, check: bool) -> dict[str, Any]:
    from clues_engine.report import clock, history, page, rates, reckoning, words

    site, limit, now = door.site_of(task_vars), door.limit_of(task_vars), time.time()
    zone = rates.site_zone(site)
    since, until = (
        door.option(task_vars, name, lambda text: clock.parse_moment(str(text), now, zone))
        for name in ("report_since", "report_until")
    )
    start, end = -inf if since is None else since, inf if until is None else until
    if start >= end:
        raise InputError("report_since is not before report_until; the period ends as report_until begins")
    output = door.option(task_vars, "report_output", _page_path)
    figures = reckoning.Reckoning(history.read_history(site, start, end, now, zone), site.settings, zone).report()
    lines = words.summary(figures, zone)
    if len(limit) < len(site.hosts):
        figures = msgspec.structs.replace(figures, nodes=[row for row in figures.nodes if row.node in limit])
        lines = [*lines, "--limit chooses the nodes that are listed; the totals are the whole site's"]
    if output and not check:
        try:
            output.write_bytes(page.page(figures, zone).encode())
        except OSError as error:
            raise InputError(f"{output} cannot be written: {error.strerror}; name another report_output") from None
    lines += [f"{'would write' if check else 'wrote'} {output}"] if output else []
    data = msgspec.json.decode(msgspec.json.encode(figures))
    del data["timeline"]  # Too long for a job's artifacts.
    return door.told(lines, changed=bool(output), **data)


def _page_path(value: object) -> Path:
    path = Path(str(value))
    if not path.is_absolute() or path.suffix.lower() not in (".html", ".htm"):
        raise ValueError("give an absolute path that ends in .html")
    return path


def resume(task_vars: Mapping[str, Any], *, check: bool) -> dict[str, Any]:
    site, limit = door.site_of(task_vars), door.limit_of(task_vars)
    store = Store.require(site.settings.state_url)
    state = store.state()
    held = restoring.to_resume(site, state, limit)
    if state.control.mode is Mode.RUNNING and not held:
        return door.told([])
    if check:
        return door.told([f"would resume, and enable {fold(held)}" if held else "would resume"], changed=True)
    restoring.resume(site, store, limit)
    return door.told([f"resumed, and enabled {fold(held)}" if held else "resumed"], changed=True)


def may_leave(task_vars: Mapping[str, Any]) -> dict[str, Any]:
    """For a node role that is removed without site.yml."""
    name = str(task_vars["inventory_hostname"])
    remedy = f"remove it with `clues.energy.site -e site_state=absent --limit {name}`"
    vouch = "set node_retired if no controller manages it any more"
    if task_vars["groups"].get("clues_controller"):
        raise InputError(f"the controller may still sleep {name}, and could then not wake it; {remedy}, or {vouch}")
    store = Store.find(build_site([name], task_vars["hostvars"]).settings.state_url)
    if store is None:
        return {
            "warnings": [f"there is no store here; if a controller manages {name}, run `clues disable {name}` there"]
        }
    if not restoring.is_let_go(store.state(), name):
        raise InputError(f"by the store {store.name}, {name} is asleep or may still be slept; {remedy}, or {vouch}")
    return {}
