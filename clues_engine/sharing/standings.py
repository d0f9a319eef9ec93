"""Which hosts are not free for runs: by the last pass's word or, with none, by the managers' own."""

import time
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from clues_engine.model.errors import SchedulerError
from clues_engine.model.nodeset import short_name
from clues_engine.model.scheduler import Access, title
from clues_engine.model.sharing import Member, Notice, Standing
from clues_engine.model.units import format_duration
from clues_engine.sharing.matrix import Matrix
from clues_engine.sharing.surroundings import Surroundings

Standings = dict[str, tuple[Standing, str]]

_PASS_IS_RECENT_S = 600
# No pass lasts so long, so none that said it would stop a host can still do that.
_PASS_IS_OVER_S = 3600
_MANAGER_TIMEOUT_S = 5
_SHUT_OUT = "the controller could put it to sleep, as it cannot be told of your run; see clues_public_dir"


def is_recent(notice: Notice) -> bool:
    return time.time() - notice.at < _PASS_IS_RECENT_S


def standings(around: Surroundings, notice: Notice, matrix: Matrix) -> Standings:
    now, members = time.time(), around.directory.members
    if is_recent(notice):
        found = dict(notice.hosts)
    else:
        if now - matrix.kept.managers_read_at > around.directory.settings.load_max_age_s:
            matrix.kept.standings, matrix.kept.managers_read_at = _ask_managers(around.managers, members), now
        found = dict(matrix.kept.standings)
        for name, (standing, why) in notice.hosts.items() if now - notice.at < _PASS_IS_OVER_S else ():
            if standing is not Standing.TAKEN:
                found[name] = Standing.CLOSED, f"{why}, and no pass has run for {format_duration(now - notice.at)}"
    for member in members:
        if member.may_sleep and around.is_shut_out:
            found[member.name] = Standing.CLOSED, _SHUT_OUT
        if member.lending:
            from clues_engine.checkpoint.calendar import window_at

            if not (window := window_at(member.lending, now)) or now > window.end - member.lending.close_ahead_s:
                found[member.name] = Standing.CLOSED, "it is its owner's now"
    return found


def _ask_managers(accesses: Mapping[str, Access], members: Iterable[Member]) -> Standings:
    """Of a manager that does not answer, we know only what each host shows when it is probed."""
    hosts: dict[str, dict[str, str]] = {}
    for member in members:
        for manager, its_name in member.nodes:
            hosts.setdefault(manager, {})[its_name] = member.name
    found: Standings = {}
    for manager in hosts.keys() & accesses.keys():
        from clues_engine.lrms.connect import connect
        from clues_engine.lrms.connector import Scratch
        from clues_engine.power.runs import given_away

        access = accesses[manager]
        access = replace(access, timeout_s=_MANAGER_TIMEOUT_S) if hasattr(access, "timeout_s") else access
        try:
            snapshot = connect(manager, access, Scratch()).read(hosts[manager])
        except SchedulerError:
            continue
        loosely = {short_name(node): name for node, name in hosts[manager].items()}
        taken = given_away(snapshot, time.time())
        for node in snapshot.nodes:
            name = hosts[manager].get(node.name) or loosely.get(short_name(node.name))
            if name and node.closed:
                found[name] = Standing.CLOSED, f"it is closed in {title(manager)}"
            elif name and node.name in taken:
                found[name] = Standing.TAKEN, taken[node.name]
    return found
