"""advise."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import asdict, replace

from clues_engine.cli import mixed, options
from clues_engine.cli.output import complain, say, say_json, say_table, warn
from clues_engine.model.bulk import in_bulk
from clues_engine.model.energy import Steps
from clues_engine.model.errors import InputError
from clues_engine.model.scheduler import SLURM
from clues_engine.model.site import Site
from clues_engine.model.text import count
from clues_engine.site import cache
from clues_engine.site.source import Source

if TYPE_CHECKING:
    from clues_engine.control.advice import Outcome
    from clues_engine.model.advice import Queue
    from clues_engine.power.advice.counsel import Counsel

_SHOWN = 100
_LIMITS = (
    "Slurm enforces limits, so no job is slowed; if none is on TRES minutes or GrpWall, set clues_advice_despite_limits"
)
_NO_PROLOG = "slurm.conf has no Prolog, so every job runs at full speed; see `clues frequency setup`"


@click.command()
@options.source
@options.as_json
@options.saved("Advise on a folder that `clues capture` wrote, touching no store or scheduler.")
@mixed.steps
@mixed.slowdown_limit
@click.option("--apply", "applies", is_flag=True, help="Carry the advice out, by changing waiting jobs.")
@click.option("--undo", is_flag=True, help="Put back every field that advice changed.")
@click.option("--all", "shows_all", is_flag=True, help=f"List every job, not the first {_SHOWN}.")
@in_bulk()
def advise(
    source: Source,
    as_json: bool,
    saved: Path | None,
    steps: str | None,
    slowdown_limit: str | None,
    applies: bool,
    undo: bool,
    shows_all: bool,
) -> int:
    """Show the order, nodes and CPU frequency at which Slurm's waiting jobs would use the least energy."""
    from clues_engine.power.advice.waiting import may_slow
    from clues_engine.report import advice as report

    if sum((bool(saved), applies, undo)) > 1:
        raise InputError("give only one of --from, --apply and --undo")
    if undo and (steps or slowdown_limit):
        raise InputError("--undo puts everything back, and takes neither --steps nor --slowdown-limit")
    chosen, site = mixed.steps_of(steps), cache.load(source).site
    if not any(SLURM in host.managers for host in site.hosts):
        raise InputError("advice is for Slurm, and no host has it as its clues_lrms")
    if undo:
        return _undo(site, as_json)
    site = replace(site, energy=mixed.settings_with(site.energy, slowdown_limit))
    found, queue, outcome = _from_capture(site, chosen, saved) if saved else _live(site, chosen, applies)
    warnings = list(report.warnings(found))
    if chosen.frequency and not queue.has_prolog and any(host.frequencies for host in site.hosts):
        warnings.append(_NO_PROLOG)
    if (chosen.frequency or chosen.mapping) and not may_slow(queue, site.settings):
        warnings.append(_LIMITS)
    if as_json:
        say_json(report.as_json(found) | {"warnings": warnings} | (asdict(outcome) if outcome else {}))
    elif found.lines:
        say_table(report.HEADERS, report.rows(found, None if shows_all else _SHOWN))
        hidden = 0 if shows_all else len(found.lines) - _SHOWN
        say([*([f"and {hidden:,} more; --all lists them"] if hidden > 0 else []), *report.summary(found)])
    else:
        say(["no waiting job could start"])
    warn(warnings)
    if outcome and not as_json:
        more = f"; run it again for {outcome.remaining:,} more" if outcome.remaining else ""
        say([f"changed {count(len(outcome.changed), 'job')}{more}"])
    complain(*(outcome.errors if outcome else ()))
    return int(bool(outcome and outcome.errors))


def _from_capture(site: Site, steps: Steps, folder: Path) -> tuple["Counsel", "Queue", None]:
    from clues_engine.lrms.slurm import dials, read_capture
    from clues_engine.power.advice.counsel import counsel

    capture = read_capture(folder)
    warn(filter(None, [capture.snapshot.blind]))
    queue = dials.read_saved(folder, site.energy)
    return counsel(site, capture.snapshot, queue, steps, capture.taken_at), queue, None


def _live(site: Site, steps: Steps, applies: bool) -> tuple["Counsel", "Queue", "Outcome | None"]:
    from clues_engine.control import advice
    from clues_engine.store.store import Store

    return advice.apply(site, steps) if applies else advice.advise(site, steps, Store.find(site.settings.state_url))


def _undo(site: Site, as_json: bool) -> int:
    from clues_engine.control import advice
    from clues_engine.store.store import Store

    outcome = advice.undo(site, Store.require(site.settings.state_url))
    if as_json:
        say_json(asdict(outcome))
    else:
        say(undone_lines(outcome) or ([] if outcome.errors else ["no job has a field of ours"]))
    if site.settings.apply_advice:
        warn(["clues_apply_advice is on, so a later pass will change jobs again"])
    complain(*outcome.errors)
    return int(bool(outcome.errors))


def undone_lines(outcome: "Outcome") -> list[str]:
    lines = [f"put back the fields of {count(len(outcome.changed), 'job')}"] if outcome.changed else []
    if outcome.running:
        lines.append(f"left the TimeLimit and Prefer of {count(len(outcome.running), 'job')} that had started")
    return lines


COMMANDS = (advise,)
