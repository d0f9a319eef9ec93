"""The playbooks that need no pass: status, report and resume."""

import time
from collections.abc import Mapping
from math import inf
from pathlib import Path
from typing import Any

import msgspec

from clues_engine.control.orders import set_mode
from clues_engine.model.errors import InputError
from clues_engine.model.state import Mode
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
    site = door.site_of(task_vars)
    if len(door.limit_of(task_vars)) < len(site.hosts):
        raise InputError("sleeping is stopped and resumed for the whole site; leave out --limit")
    store = Store.require(site.settings.state_url)
    mode = store.state().control.mode
    if mode is Mode.RUNNING or check:
        return door.told([] if mode is Mode.RUNNING else ["would resume"], changed=mode is not Mode.RUNNING)
    set_mode(store, Mode.RUNNING, "resume")
    return door.told(["resumed"], changed=True)
