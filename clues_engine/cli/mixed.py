"""The options that make `clues replay` schedule for energy on mixed nodes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import asdict, replace

from clues_engine.cli import options
from clues_engine.cli.output import say, say_json
from clues_engine.model.energy import EnergySettings, Steps
from clues_engine.model.errors import InputError
from clues_engine.model.site import Site

if TYPE_CHECKING:
    from clues_engine.replay.mixed.rules import Rules
    from clues_engine.replay.mixed.trial import Trial

_NAMES = ("scheduler", "steps", "slowdown_limit", "power_cap", "job_mix")

steps = click.option(
    "--steps", metavar="STEP,...", help="Of order, mapping and frequency, or none. Default: all three."
)
slowdown_limit = click.option("--slowdown-limit", metavar="SHARE", help="In place of clues_slowdown_limit.")
OPTIONS = options.together(
    click.option(
        "--scheduler",
        type=click.Choice(["energy", "fastest", "min-min", "efficient"]),
        help="Place jobs on all the inventory's classes of node: for the least energy, or by a baseline.",
    ),
    steps,
    slowdown_limit,
    click.option("--power-cap", metavar="WATTS", help="In place of clues_power_cap."),
    click.option("--job-mix", metavar="CPU_BOUND=SHARE,...", help="For jobs with no profile, such as 0.1=40%,1=20%."),
)


def steps_of(text: str | None) -> Steps:
    if text is None:
        return Steps()
    words, known = {word.strip().lower() for word in text.split(",")} - {"none", ""}, Steps.__struct_fields__
    if odd := words.difference(known):
        raise InputError(f"--steps has {min(odd)!r}; the steps are {', '.join(known)}")
    return Steps(**{name: name in words for name in known})


def settings_with(settings: EnergySettings, limit: str | None, cap: str | None = None) -> EnergySettings:
    from clues_engine.site.amounts import share
    from clues_engine.site.energy_settings import power_cap

    if limit:
        settings = replace(settings, slowdown_limit=options.parsed("--slowdown-limit", limit, share))
    return replace(settings, power_cap=options.parsed("--power-cap", cap, power_cap)) if cap else settings


def _mix(text: str) -> tuple[tuple[float, float], ...]:
    from clues_engine.site.amounts import share
    from clues_engine.site.values import pairs

    mix = tuple((share(bound), share(part)) for bound, part in pairs(text, "0.1=40%,1=20%"))
    if sum(part for _, part in mix) > 1 + 1e-9 or any(bound > 1 for bound, _ in mix):
        raise ValueError("each CPU-boundedness is from 0 to 1, and the shares add up to 100% at most")
    return mix


def rules_from(given: dict[str, Any], site: Site | None) -> "Rules | None":
    """Takes our options out of ``given``. Any of them implies the energy-aware scheduler."""
    scheduler, chosen, limit, cap, mix = found = [given.pop(name) for name in _NAMES]
    if all(each is None for each in found):
        return None
    from clues_engine.replay.mixed.rules import Rules, Scheduler

    if given["mode"] != "native" or given["share_nodes"]:
        raise InputError("a mixed replay has whole nodes in native mode; drop --mode drain and --share-nodes")
    if chosen is not None and scheduler not in (None, "energy"):
        raise InputError(f"--steps belongs to the energy scheduler, and does not go with --scheduler {scheduler}")
    return Rules(
        scheduler=Scheduler(scheduler or "energy"),
        steps=steps_of(chosen),
        settings=settings_with(site.energy if site else EnergySettings(), limit, cap),
        mix=options.parsed("--job-mix", mix, _mix) if mix else (),
    )


def replay(trial: "Trial", folder: Path | None, as_json: bool) -> None:
    from clues_engine.replay import progress, telling
    from clues_engine.replay.export import export

    with progress.showing("replaying") as show:
        compared = trial.run(show)
        if folder:
            export(folder, trial.runs, [pool.node_names() for pool in trial.pools])
            trial.export(folder)
    if as_json:
        say_json(telling.replay_json(trial, trial.runs) | asdict(compared))
    else:
        say([*telling.replay_lines(trial, trial.runs), *telling.comparison_lines(compared, trial.runs)])
