"""request and requests."""

import functools
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from clues_engine.cli import options
from clues_engine.cli.output import complain, say, say_json, say_table
from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import MAX_NODES
from clues_engine.model.wish import Answer, Need, Progress, Wish
from clues_engine.site import cache
from clues_engine.site.source import Source

if TYPE_CHECKING:
    from clues_engine.store.desk import Desk

USUAL_TIME = "10m"
MOST = 1 << 30


def at_desk(command: options.Command) -> options.Command:
    """Give a command the ``desk`` that its options lead to."""

    @options.source
    @options.public_dir
    @functools.wraps(command)
    def with_desk(source: Source, public_dir: Path | None, **others: Any) -> int | None:
        return command(desk=_desk(source, public_dir), **others)

    return with_desk


def _desk(source: Source, folder: Path | None) -> "Desk":
    from clues_engine.store.desk import USUAL_FOLDER, Desk

    if not source.inventories and (folder or USUAL_FOLDER.is_dir()):
        desk = Desk(folder or USUAL_FOLDER)
    else:
        from clues_engine.control.wishes import desk_of
        from clues_engine.store.store import Store

        try:
            settings = cache.load(source).site.settings
        except InputError:
            if source.inventories:
                raise
            raise InputError("name the site's clues_public_dir with --public-dir, or its inventory with -i") from None
        desk = desk_of(settings)
        if not settings.public_dir and not desk.exists():
            Store.require(settings.state_url)
            desk.set_up(public=False)
    if not desk.exists():
        raise InputError(f"{desk.path} takes no requests; a pass sets it up, if the site's clues_public_dir names it")
    return desk


def size_mb(option: str, text: str) -> int:
    from clues_engine.site.amounts import megabytes

    return min(MOST, ceil(options.parsed(option, text, megabytes)))


def tell(wish: Wish, answer: Answer, as_json: bool, *, waited: bool) -> int:
    from clues_engine.report import wishes as report

    failed = waited and answer.state is not Progress.READY
    if as_json:
        say_json(report.as_json(wish, answer))
    elif not failed:
        say([report.line(wish, answer)])
    complain(*([report.line(wish, answer)] if failed else []))
    return int(failed)


_timeout = click.option("--timeout", metavar="DURATION", help="Give up waiting after so long. The request stands.")


@click.command()
@at_desk
@options.as_json
@click.option("--cpus", type=click.IntRange(1, MOST), help="CPUs, over all nodes.")
@click.option("--memory", metavar="SIZE", help="Memory on each node, such as 12G.")
@click.option("--nodes", type=click.IntRange(1, MAX_NODES), help="Nodes; whole ones, unless --cpus is given.")
@click.option("-R", "--requirement", default="", metavar="STRING", help="As in LSF, such as 'maxmem>64G && gpu'.")
@click.option("--for", "lasting", default=USUAL_TIME, show_default=True, metavar="DURATION", help="When it expires.")
@click.option("--wait", is_flag=True, help="Return once the nodes are ready.")
@_timeout
def request(
    desk: "Desk",
    as_json: bool,
    cpus: int | None,
    memory: str | None,
    nodes: int | None,
    requirement: str,
    lasting: str,
    wait: bool,
    timeout: str | None,
) -> int:
    """Have nodes woken ahead of a job, and kept awake until the request expires. Any user may."""
    from clues_engine.control import counter

    memory_mb = size_mb("--memory", memory or "0") or None
    need = Need(
        id="",
        seconds=options.seconds("--for", lasting),
        cpus=cpus,
        memory_mb=memory_mb,
        nodes=nodes,
        requirement=requirement,
    )
    timeout_s, waits = options.seconds("--timeout", timeout) if timeout else None, wait or bool(timeout)
    wish_id = counter.make(desk, need)
    if waits:
        say([f"waiting for request {wish_id}"], err=True)
    return tell(
        *(counter.wait_for(desk, wish_id, timeout_s) if waits else counter.find(desk, wish_id)), as_json, waited=waits
    )


@click.command()
@at_desk
@options.as_json
@click.option("--wait", "awaited", metavar="ID", help="Return once this request is ready.")
@_timeout
@click.option("--cancel", "cancelled", metavar="ID", help="Withdraw this request.")
def requests(desk: "Desk", as_json: bool, awaited: str | None, timeout: str | None, cancelled: str | None) -> int:
    """List the requests that stand, or wait for one, or cancel one."""
    from clues_engine.control import counter
    from clues_engine.report import wishes as report

    if awaited and cancelled:
        raise InputError("give either --wait or --cancel")
    if awaited:
        timeout_s = options.seconds("--timeout", timeout) if timeout else None
        return tell(*counter.wait_for(desk, awaited, timeout_s), as_json, waited=True)
    if cancelled:
        counter.cancel(desk, cancelled)
        say_json({"cancelled": cancelled}) if as_json else say([f"cancelled request {cancelled}"])
        return 0
    standing = counter.standing(desk).values()
    if as_json:
        say_json({"requests": [report.as_json(*each) for each in standing]})
    elif standing:
        say_table(report.HEADERS, report.rows(standing))
    else:
        say(["no requests"])
    return 0


COMMANDS = (request, requests)
