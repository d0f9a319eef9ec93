"""report: from the live history, or from a replay."""

import time
from datetime import UTC, tzinfo
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource
from msgspec.structs import replace

from clues_engine.cli import options
from clues_engine.cli.output import say, say_json, warn
from clues_engine.cli.replay import cluster_options, named_site, policy_options
from clues_engine.model.errors import InputError
from clues_engine.model.site import Site, SiteSettings
from clues_engine.site import cache
from clues_engine.site.source import Source

if TYPE_CHECKING:
    from clues_engine.report.facts import Facts

_RATES = ("price_per_kwh", "tariff", "currency", "pue", "carbon_factor")
_POLICY = ("policy", "idle_time_s", "spare_nodes", "delay_budget_s")
_STDOUT = Path("-")


def _setting(name: str, metavar: str, help: str, **more: Any) -> options.Decorator:
    """An option that stands in for the inventory variable of the same name."""

    def parse(_: click.Context, option: click.Parameter, value: str | tuple[str, ...] | None) -> Any:
        from clues_engine.site.settings import SETTINGS

        if value is None or value == ():
            return None
        text = value if isinstance(value, str) else "; ".join(value)
        return options.parsed(name, text, SETTINGS[f"clues_{option.name}"].parse)

    return click.option(name, metavar=metavar, callback=parse, help=help, **more)


_rate_options = options.together(
    _setting("--price-per-kwh", "PRICE", "The price in hours that the tariff leaves out."),
    _setting("--tariff", "HOURS=PRICE", "Such as 'Mon-Fri 08:00-22:00=0.28'. May be repeated.", multiple=True),
    _setting("--currency", "CODE", "Shown with money, such as EUR."),
    _setting("--pue", "RATIO", "Power usage effectiveness. Default: 1."),
    _setting("--carbon-factor", "MASS", "The CO2 of one kWh, such as 230g."),
    _setting("--timezone", "ZONE", "The zone of the tariff and of all dates."),
)


@click.command()
@click.argument("trace", required=False, type=click.Path(path_type=Path))
@click.option("-o", "--output", metavar="FILE.html", type=options.FILE, help="Write the page there.")
@click.option("--csv", "folder", metavar="DIR", type=options.FOLDER, help="Write CSV files there.")
@options.as_json
@click.option("--since", metavar="WHEN", help="A date, or a time ago such as 30d. Default: the history's start.")
@click.option("--until", metavar="WHEN", help="The same; that moment is left out. Default: its end.")
@click.option(
    "--step",
    type=click.Choice(["15min", "hour", "day", "week", "month"]),
    help="The length of the timeline's rows. Default: the finest that a chart can show.",
)
@_rate_options
@options.source
@cluster_options
@policy_options
def report(
    source: Source,
    trace: Path | None,
    output: Path | None,
    folder: Path | None,
    as_json: bool,
    since: str | None,
    until: str | None,
    step: str | None,
    timezone: str | None,
    **others: Any,
) -> None:
    """Report energy, money and CO2 against always-on, with delays, boots and failures.

    Without TRACE, it covers what passes have recorded. With one, it covers a replay, and takes the options of
    `clues replay` from --nodes on. The options from --price-per-kwh to --timezone override the inventory.
    """
    from zoneinfo import ZoneInfo

    from clues_engine.report import clock, rates, reckoning, sheets, words

    given = {name: value for name in _RATES if (value := others.pop(name)) is not None}
    _refuse_misplaced(("since", "until") if trace else tuple(others), bool(trace))
    _check_output(output, as_json)
    site = named_site(source) if trace else cache.load(source).site
    settings = replace(site.settings if site else SiteSettings(), **given)
    rates.weekly_prices(settings)  # A gap in the tariff is told before a long replay, not after it.
    zone = ZoneInfo(timezone) if timezone else rates.site_zone(site)
    if trace:
        facts, zone = _replay(trace, site, zone, bool(timezone), others)
    else:
        assert site
        facts = _history(site, since, until, zone)

    sums = reckoning.Reckoning(facts, settings, zone)
    figures = sums.report(step)
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            sheets.write_sheets(folder, figures, zone)
        if output:
            from clues_engine.report.page import page

            html = page(figures if len(figures.timeline) <= clock.MOST_STEPS else sums.report(), zone).encode()
            if output == _STDOUT:
                click.echo(html, nl=False)
                return
            output.write_bytes(html)
    except (PermissionError, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        raise InputError(f"{error.filename} cannot be written: {error.strerror}; name another place") from None
    if as_json:
        say_json(figures)
        warn(() if figures.timeline else figures.notes)
    else:
        say([*words.summary(figures, zone), *(f"{'wrote':12} {path}" for path in (output, folder) if path)])


def _refuse_misplaced(names: tuple[str, ...], has_trace: bool) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names and context.get_parameter_source(option.name) is not ParameterSource.DEFAULT:
            remedy = "the live history; drop it or the trace" if has_trace else "a replay; drop it, or name a trace"
            raise InputError(f"{option.opts[0]} belongs to a report of {remedy}")


def _check_output(output: Path | None, as_json: bool) -> None:
    if output == _STDOUT:
        if as_json:
            raise InputError("the page and the JSON cannot both go to standard output; give -o a file")
    elif output and output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"-o writes a page, so {output} must end in .html; for data, give --csv DIR or --json")
    options.check_folder_of(output)


def _history(site: Site, since: str | None, until: str | None, zone: tzinfo | None) -> "Facts":
    from clues_engine.report.clock import parse_moment
    from clues_engine.report.history import read_history

    now = time.time()

    def moment(option: str, text: str | None, default: float) -> float:
        return default if text is None else options.parsed(option, text, lambda each: parse_moment(each, now, zone))

    start, end = moment("--since", since, -inf), moment("--until", until, inf)
    if start >= end:
        raise InputError(f"--since {since} is not before --until {until}; the period ends as --until begins")
    return read_history(site, start, end, now, zone)


def _replay(
    path: Path, site: Site | None, zone: tzinfo | None, zone_is_chosen: bool, cluster: dict[str, Any]
) -> tuple["Facts", tzinfo | None]:
    from clues_engine.cli.replay_facts import replay_facts
    from clues_engine.replay import progress, request
    from clues_engine.replay.scenario import Scenario

    choice = request.choose(*map(cluster.pop, _POLICY))
    trace, pools = request.read_with_pools(path, request.Request(**cluster), site, choice)
    scenario = Scenario(trace, pools)
    # Jobs keep the hours of the place where they ran, if the trace names one.
    if not zone or (not zone_is_chosen and trace.zone not in (None, UTC)):
        zone = trace.zone
    with progress.showing("replaying") as show:
        return replay_facts(scenario, scenario.run(record=True, progress=show)), zone


COMMANDS = (report,)
