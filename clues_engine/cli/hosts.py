"""hosts, load and discover."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from clues_engine.cli import network as shared
from clues_engine.cli import options
from clues_engine.cli.output import say, say_json, say_table
from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import fold
from clues_engine.model.sharing import Strategy
from clues_engine.model.units import format_duration
from clues_engine.placement.resources import ALIASES, LOAD_INDICES

if TYPE_CHECKING:
    from clues_engine.sharing import HostInfo, HostLoad, Network

_USUAL = ("r15s", "r1m", "r15m", "ut", "pg", "ls", "it", "tmp", "swp", "mem")
_ALL = (*_USUAL[:5], "io", *_USUAL[5:])
_WIDTH = 12

_names = click.argument("names", metavar="[HOST]...", nargs=-1)
_wide = click.option("-w", "--wide", is_flag=True, help="Cut nothing short.")
_long = click.option("-l", "--long", "is_long", is_flag=True, help="More columns.")
_shared = click.option("-s", "--shared", "licences", is_flag=True, help="Show the site's licences, not its hosts.")


def _size(megabytes: float | None) -> str:
    if megabytes is None:
        return "-"
    unit = min(2, (len(str(int(megabytes))) - 2) // 3) if megabytes >= 10_000 else 0
    return f"{megabytes / 1024**unit:.{1 if unit else 0}f}{'MGT'[unit]}"


def _plain(value: object) -> str:
    return "-" if value is None or value == "" else f"{value:g}" if isinstance(value, float) else str(value)


def _show_licences(network: "Network", as_json: bool) -> None:
    found = network.licences()
    if as_json:
        say_json({"licences": found})
    else:
        say_table(
            ("RESOURCE", "TOTAL", "USED", "FREE"),
            (map(_plain, (e.name, e.total, e.used, e.total - e.used)) for e in found),
        )


def _host_row(host: "HostInfo", *, wide: bool, is_long: bool) -> list[str]:
    words = [_plain(each)[: None if wide or is_long else _WIDTH] for each in (host.type, host.model)]
    row = [host.name, *words, f"{host.cpuf:.1f}", _plain(host.ncpus), _size(host.maxmem), _size(host.maxswp)]
    row.append("Yes" if host.server else "No")
    if is_long:
        limits = ",".join(f"{name}={value:g}" for name, value in host.limits.items())
        row += [_plain(host.ndisks), _size(host.maxtmp), _plain(host.cluster), _plain(limits)]
    own = (name if value == 1 else f"{name}={_plain(value)}" for name, value in host.resources.items() if value)
    return [*row, f"({' '.join(own)})"]


@click.command()
@shared.on_network
@options.as_json
@shared.requirement
@_wide
@_long
@_shared
@_names
def hosts(
    network: "Network",
    as_json: bool,
    requirement: str,
    wide: bool,
    is_long: bool,
    licences: bool,
    names: tuple[str, ...],
) -> None:
    """Show the hosts and what they have, as lshosts does."""
    if licences:
        return _show_licences(network, as_json)
    found = network.hosts(requirement, hosts=names or None)
    if as_json:
        return say_json({"hosts": found})
    headers = ["HOST_NAME", "type", "model", "cpuf", "ncpus", "maxmem", "maxswp", "server"]
    headers += [*(("ndisks", "maxtmp", "cluster", "limits") if is_long else ()), "RESOURCES"]
    return say_table(headers, (_host_row(each, wide=wide, is_long=is_long) for each in found))


def _index(host: "HostLoad", name: str) -> str:
    if (value := host.indices[name]) is None:
        return "-"
    if name in ("tmp", "swp", "mem"):
        text = _size(value)
    else:
        text = f"{value:.0%}" if name == "ut" else f"{value:.0f}" if name in ("io", "ls", "it") else f"{value:.1f}"
    return f"*{text}" if name in host.beyond_limits else text


def _load_json(host: "HostLoad", indices: Iterable[str]) -> dict[str, Any]:
    return {key: value for key, value in vars(host).items() if key != "indices"} | {n: host.indices[n] for n in indices}


def _scaled(host: "HostLoad", *, by_speed: bool) -> "HostLoad":
    from dataclasses import replace

    from clues_engine.placement.hosts import RUN_QUEUES

    queues = {name: value / (host.ncpus or 1) for name in RUN_QUEUES if (value := host.indices[name]) is not None}
    queues = {name: round((value + 1) / host.cpuf if by_speed else value, 2) for name, value in queues.items()}
    return replace(host, indices={**host.indices, **queues})


@click.command()
@shared.on_network
@options.as_json
@shared.requirement
@_wide
@_long
@_shared
@click.option("-E", "--effective", is_flag=True, help="Run queues for each CPU.")
@click.option("-N", "--normalised", is_flag=True, help="The same with one more task, over the host's speed.")
@click.option("-I", "--indices", metavar="INDEX[:INDEX]...", help="Show only these, and order by them.")
@click.option("-n", "--count", type=click.IntRange(1), help="Show only the best so many.")
@click.option("--patient", is_flag=True, help="Give a slow host the whole of clues_probe_timeout.")
@_names
def load(
    network: "Network",
    as_json: bool,
    requirement: str,
    wide: bool,
    is_long: bool,
    licences: bool,
    effective: bool,
    normalised: bool,
    indices: str | None,
    count: int | None,
    patient: bool,
    names: tuple[str, ...],
) -> None:
    """Measure the servers' load and show it, the best first, as lsload does."""
    if licences:
        return _show_licences(network, as_json)
    asked = [ALIASES.get(name, name) for name in indices.replace(",", ":").split(":")] if indices else []
    if odd := [name for name in asked if name not in LOAD_INDICES]:
        raise InputError(f"{odd[0]!r} is no load index; those are {', '.join(_ALL)}")
    if asked and not re.search(r"\border\s*\[", requirement):
        requirement += f" order[{':'.join(asked)}]"
    found = network.load(requirement, hosts=names or None, patient=patient)[:count]
    found = [_scaled(each, by_speed=normalised) for each in found] if effective or normalised else found
    if as_json:
        return say_json({"hosts": [_load_json(each, asked or _ALL) for each in found]})
    shown, why = asked or (_ALL if is_long else _USUAL), wide or is_long
    rows = ([e.name, e.status, *(_index(e, name) for name in shown), *[e.why or ""] * why] for e in found)
    return say_table(["HOST_NAME", "status", *shown, *["WHY"] * why], rows)


@click.command()
@shared.on_network
@options.as_json
@click.option("--strategy", type=click.Choice([each.value for each in Strategy]), help="In place of clues_search.")
@click.option("--exponent", type=float, help="In place of clues_search_exponent.")
@click.option("--time", "lasting", metavar="DURATION", default="30s", show_default=True, help="The most it may take.")
@click.option(
    "--start", type=click.Choice(["last", "home"]), default="last", help="Where the last one stopped, or here."
)
@click.option("--seed", type=int, help="For a walk that can be repeated.")
@click.option("-q", "--quiet", is_flag=True, help="Print errors alone.")
@_names
def discover(
    network: "Network",
    as_json: bool,
    strategy: str | None,
    exponent: float | None,
    lasting: str,
    start: str,
    seed: int | None,
    quiet: bool,
    names: tuple[str, ...],
) -> None:
    """Search for idle hosts, and add them to the matrix from which runs are placed."""
    time_s, from_home = options.seconds("--time", lasting), start == "home"
    found = network.discover(
        hosts=names or None, strategy=strategy, exponent=exponent, time_s=time_s, from_home=from_home, seed=seed
    )
    if as_json:
        say_json(vars(found) | {"matrix": [_load_json(each, _ALL) for each in found.matrix]})
    elif not quiet:
        shown = ("r15s", "ut", "mem")
        rows = (
            [
                e.name,
                _plain(e.cluster),
                _plain(e.ncpus),
                f"{e.cpuf:.1f}",
                *(_index(e, name) for name in shown),
                format_duration(e.age_s or 0),
            ]
            for e in found.matrix
            if e.idle
        )
        say_table(("IDLE_HOST", "cluster", "ncpus", "cpuf", *shown, "age"), rows)
        among = f": {fold(found.idle)}" if 0 < len(found.idle) <= 100 else ""
        say([f"probed {len(found.probed)} hosts, and found {len(found.idle)} idle{among}"])


COMMANDS = (hosts, load, discover)
