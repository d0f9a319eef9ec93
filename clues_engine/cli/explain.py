"""status and why."""

import re
from typing import Any

import click
from msgspec.structs import astuple

from clues_engine.cli import options
from clues_engine.cli.output import complain, say, say_json, say_table, warn
from clues_engine.model.errors import InputError
from clues_engine.model.job import Job
from clues_engine.model.nodeset import fold
from clues_engine.model.plan import Orders
from clues_engine.model.site import Site
from clues_engine.model.state import Entry
from clues_engine.report.summary import grouped
from clues_engine.site import cache
from clues_engine.site.source import Source

_HISTORY_LINES = 12


@click.command()
@options.source
@options.limit
@options.as_json
def status(source: Source, as_json: bool) -> int:
    """Show every node's phase, and what keeps it there."""
    from clues_engine.control.observe import overview
    from clues_engine.report import status as report

    loaded = cache.load(source)
    state, snapshot, plan, last, error = astuple(overview(loaded.site))
    rows = report.nodes_json(loaded.site, state, snapshot, plan)
    rows = {name: row for name, row in rows.items() if loaded.limit is None or name in loaded.limit}
    if as_json:
        say_json(report.site_json(state, last) | {"nodes": rows})
    else:
        say_table(("NODES", "PHASE", "SCHEDULER", "WHY"), report.table_rows(rows, plan))
        say([report.headline(rows, last)])
    warn(plan.warnings if plan else ())
    complain(*filter(None, [error]))
    return int(bool(error))


@click.command()
@options.source
@options.as_json
@click.argument("nodes", nargs=-1)
@click.option("--job", metavar="ID", help="Explain this job, not a node.")
def why(source: Source, as_json: bool, nodes: tuple[str, ...], job: str | None) -> None:
    """Explain why a node is awake or asleep, or why a job wakes nodes or does not."""
    if bool(nodes) == bool(job):
        raise InputError("name either nodes, or one job with --job")
    if job:
        _why_job(job, cache.load(source).site, as_json)
    else:
        why_nodes(source, nodes, as_json)


def facts_of(source: Source, nodes: tuple[str, ...]) -> dict[str, tuple[dict[str, Any], list[Entry]]]:
    """Each node's row of `status`, and its recent history."""
    from clues_engine.control.observe import observe
    from clues_engine.control.orders import resolve
    from clues_engine.report.status import nodes_json
    from clues_engine.store.store import Store

    site = cache.load(source).site
    names = sorted(resolve(site, nodes))
    store = Store.find(site.settings.state_url)
    outlook = observe(site, store, Orders())
    rows = nodes_json(site, outlook.state, outlook.snapshot, outlook.plan)
    return {name: (rows[name], store.history(name, _HISTORY_LINES) if store else []) for name in names}


def why_nodes(source: Source, nodes: tuple[str, ...], as_json: bool) -> None:
    from clues_engine.report.status import history_json, why_lines

    facts = facts_of(source, nodes)
    if as_json:
        say_json({"nodes": {name: row | {"history": history_json(past)} for name, (row, past) in facts.items()}})
    else:
        say(line for name, each in facts.items() for line in why_lines(name, *each))


def _is_known_as(job: Job, ids: set[str]) -> bool:
    """PBS adds its server to a number, and Kubernetes a namespace to a name."""
    return not ids.isdisjoint((job.id, job.array_id, job.id.partition(".")[0], job.id.rpartition("/")[2]))


def _why_job(wanted: str, site: Site, as_json: bool) -> None:
    from clues_engine.control.observe import observe
    from clues_engine.report.status import job_json
    from clues_engine.store.store import Store

    outlook = observe(site, Store.find(site.settings.state_url), Orders())
    # The tasks of an array that still wait are one record, under the array's own number.
    spellings = (wanted, wanted.partition("_")[0].partition("+")[0], re.split(r"[_+.\[]", wanted)[0])
    prefixes = [part.prefix for part in outlook.snapshot.parts]
    for number in spellings:
        ids = {number, *(prefix + number for prefix in prefixes)}
        if jobs := [each for each in outlook.snapshot.jobs if _is_known_as(each, ids)]:
            break
    else:
        raise InputError(f"the scheduler's queue has no job {wanted}; it may have finished")
    found = sorted({each.array_id or each.id for each in jobs})
    if len(found) > 1 and number not in (*found, *(each.id for each in jobs)):
        raise InputError(f"{wanted} could be {' or '.join(found[:3])}; name one")
    answer = job_json(
        min(jobs, key=lambda each: (each.id not in outlook.plan.jobs, each.id != number)), outlook.plan, site
    )
    if as_json:
        say_json(answer)
        return
    where = f" ({fold(answer['nodes'])})" if answer["nodes"] else ""
    lines = [f"job {answer['id']} is {answer['state']}: {answer['explanation']}{where}"]
    lines += grouped("  not woken now,", answer["not_woken"].items())
    lines += ["  but clues_dry_run is on, so nothing is touched"] if answer["dry_run"] else []
    lines += [f"  the scheduler says: {answer['scheduler_reason']}"] if answer["state"] == "pending" else []
    say(lines)
    warn(outlook.plan.warnings)


COMMANDS = (status, why)
