"""Finding hosts for one run: choose, claim, log in and look again; wake hosts or wait where that is needed."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from clues_engine.model.errors import CluesError
from clues_engine.model.nodeset import fold
from clues_engine.model.sharing import Aim, Claim, Member, Standing
from clues_engine.model.units import format_duration
from clues_engine.placement.choice import Ask, Shortfall, choose, confirm
from clues_engine.placement.hosts import Bookings, Seen
from clues_engine.sharing.link import AT_ONCE, Link, logins
from clues_engine.sharing.scout import HURRIED_S, THOROUGH_S
from clues_engine.sharing.view import View
from clues_engine.store.claims import Holding

# More than so many hosts are searched, not all probed.
PROBED_WHOLE = 2 * AT_ONCE
_SPARE_FINDS = 8
_POLL_S, _BOOT_POLL_S, _WAITING_POLL_S = 0.15, 1, 5
# For the passes that notice the claim and open the host.
_PASSES_S = 180
_MOST_IN_VAIN = 3
# A rise in the run queue, for each CPU, after which the choice is made again.
_SURGE = 0.75


class NoHostError(CluesError):
    """No host qualifies, or none did in the time allowed. Nothing was run."""


class Placed(NamedTuple):
    holding: Holding
    links: list[Link]  # one for each task, logged in and ready


class Placer:
    def __init__(self, view: View, ask: Ask, members: Sequence[Member], tell: Callable[[str], None]) -> None:
        self._view, self._ask, self._members, self._tell = view, ask, {each.name: each for each in members}, tell
        self._claims, self._began = view.around.claims, time.time()
        self._excluded: dict[str, str] = {}
        self._ticket: Holding | None = None
        self._waking: Holding | None = None
        self._woken: set[str] = set()
        self._was_thorough, self._doubted_before = False, self._began
        self._told = ""

    def place(self, run_in: bytes | None, *, waits: bool, timeout_s: float | None) -> Placed:
        """With no directory to ``run_in``, it only chooses and claims."""
        try:
            self._view.refresh()
            self._read_stale(self._view.settings.load_max_age_s)
            while True:
                with self._claims.turn():
                    outcome = choose(self._ask, self._seen(), self._view.licences, self._booked(self._ticket))
                    asleep = self._asleep(outcome) if isinstance(outcome, Claim) else []
                    holding = self._claims.hold(outcome) if isinstance(outcome, Claim) and not asleep else None
                if holding:
                    if (links := self._checked(holding, run_in)) is not None:
                        return Placed(holding, links)
                    self._mind_the_time(timeout_s, "the hosts that it chose would not do when it logged in")
                    continue
                is_turn = isinstance(outcome, Shortfall) and outcome.is_turn
                if not is_turn and not self._was_thorough:
                    self._look_harder()
                    continue
                if is_turn:
                    # However long its turn takes, it does not then give up on the readings that it began with.
                    self._was_thorough, self._doubted_before = False, time.time()
                why = self._wake(asleep) if isinstance(outcome, Claim) else self._queue(outcome, waits)
                self._mind_the_time(timeout_s, why)
                self._pause(why)
        finally:
            for holding in filter(None, (self._ticket, self._waking)):
                holding.close()

    def _mind_the_time(self, timeout_s: float | None, why: str) -> None:
        if timeout_s is not None and time.time() - self._began > timeout_s:
            raise NoHostError(f"it was not placed within {format_duration(timeout_s)}: {why}")

    def _seen(self, names: Sequence[str] | None = None) -> list[Seen]:
        hosts = []
        for member in (self._members[name] for name in names or self._members):
            host = self._view.seen(member, may_wake=True)
            if why := self._excluded.get(member.name):
                host = Seen(member, host.reading, (Standing.CLOSED, why), is_current=True)
            elif (
                host.is_asleep and len(self._woken) >= _MOST_IN_VAIN * self._ask.tasks and host.name not in self._woken
            ):
                host = Seen(member, None, (Standing.CLOSED, "others were woken in vain"), is_current=False)
            hosts.append(host)
        return hosts

    def _booked(self, own: Holding | None) -> Bookings:
        """Runs that began to wait earlier go first. One that holds its claim already has only the running to heed."""
        now, is_check = time.time(), own is not None and own.claim.aim is Aim.RUN
        place = (own.made_at, own.id) if own else (now + 1e9, "")
        others = (
            each
            for each in self._claims.read(now)
            if not (own and each.id == own.id)
            and (each.claim.aim is Aim.RUN or (not is_check and (each.made_at, each.id) < place))
        )
        return Bookings(others, now)

    def _asleep(self, claim: Claim) -> list[str]:
        return [host.name for host in self._seen(list(dict.fromkeys(claim.hosts))) if host.is_asleep]

    def _worth_probing(self) -> list[Member]:
        """Those that could be used, as far as the inventory and the controller tell."""
        unread = (Seen(each, None, None, is_current=False) for each in self._members.values())
        return [
            host.member
            for host in unread
            if host.name not in self._view.standings and host.name not in self._excluded and self._could_do(host)
        ]

    def _read_stale(self, max_age_s: float) -> None:
        matrix, candidates = self._view.matrix, self._worth_probing()
        stale = [each for each in candidates if not (last := matrix.get(each)) or time.time() - last.at > max_age_s]
        is_news = any(not (last := matrix.get(each)) or not last.problem for each in stale)
        # Hosts that were silent are worth another try only beside others, or when no host will do.
        if len(candidates) <= PROBED_WHOLE and (is_news or (stale and self._was_thorough)):
            self._view.scout.probe(stale, HURRIED_S)
        elif stale and self._was_thorough:
            self._search(stale)

    def _look_harder(self) -> None:
        self._was_thorough, matrix = True, self._view.matrix
        doubtful = [
            each
            for each in self._worth_probing()
            if not (last := matrix.get(each)) or last.at < self._doubted_before or last.was_hurried
        ]
        self._search(doubtful) if len(doubtful) > PROBED_WHOLE else self._view.scout.probe(doubtful, THOROUGH_S)

    def _search(self, members: Sequence[Member]) -> None:
        def will_do(member: Member) -> bool:
            host = self._view.seen(member)
            return host.is_idle() and self._ask.requirement.admits(host.facts | self._view.licences, self._ask.local)

        time_s = self._view.settings.search_time_s
        self._view.scout.search(members, will_do, time_s=time_s, enough=self._ask.tasks + _SPARE_FINDS)

    def _checked(self, holding: Holding, run_in: bytes | None) -> list[Link] | None:
        """Log in, and see that the choice still stands. The claim is given up if it does not."""
        view, names = self._view, list(dict.fromkeys(holding.claim.hosts))
        before = {host.name: host.run_queue() for host in self._seen(names)}
        with ExitStack() as undo:
            undo.callback(holding.close)
            links = list[Link]()
            tasks = [self._members[name] for name in holding.claim.hosts] if run_in else []
            for link, reading in logins(tasks, view.around.directory, run_in):
                undo.callback(link.close)
                links.append(link)
                view.matrix.put(link.member, reading)
                if reading.refusal or (reading.problem and holding.claim.hosts.count(link.member.name) > 1):
                    self._excluded[link.member.name] = reading.refusal or f"it is unavail: {reading.problem}"
            view.matrix.save(time.time())
            # After the claim was written, and not before: see control/runs.py.
            view.refresh()
            hosts = self._seen(names)
            again = confirm(holding.claim, self._ask, hosts, view.licences, self._booked(holding))
            surged = len(self._members) > len(names) and any(h.run_queue() > before[h.name] + _SURGE for h in hosts)
            if isinstance(again, Claim) and not surged and not any(host.is_asleep for host in hosts):
                undo.pop_all()
                return sorted(links, key=lambda link: names.index(link.member.name))
        if isinstance(again, Shortfall) and again.is_turn:
            time.sleep(_POLL_S * os.urandom(1)[0] / 255)  # two that raced have both given way
        return None

    def _queue(self, shortfall: Shortfall, waits: bool) -> str:
        if self._is_opening():
            return self._told
        if self._waking:
            self._waking.close()
            self._waking = None
        # A host that refused this run will not be tried again, so where all have there is nothing to wait for.
        if not (shortfall.is_turn or (waits and (not self._excluded or self._may_yet_do()))):
            raise NoHostError(shortfall.message)
        if shortfall.licences and not self._ticket:
            self._ticket = self._claims.hold(Claim(aim=Aim.WAIT, holds=shortfall.licences))
        elif self._ticket and not shortfall.licences:
            # While it waits for a host, the seats are for others.
            self._ticket.close()
            self._ticket = None
        return shortfall.message

    def _may_yet_do(self) -> bool:
        others = (Seen(each, None, None, is_current=False) for each in self._members.values())
        return any(host.name not in self._excluded and self._could_do(host) for host in others)

    def _could_do(self, unread: Seen) -> bool:
        facts = {**unread.facts, **dict.fromkeys(self._view.licences)}
        return unread.member.share.is_server and self._ask.requirement.admits(facts, self._ask.local)

    def _is_opening(self) -> bool:
        """A host that is back takes a moment more to let users in."""
        coming = self._seen(self._waking.claim.hosts) if self._waking and not self._is_late() else []
        return any(not host.standing and host.obstacle() for host in coming)

    def _is_late(self) -> bool:
        assert self._waking
        longest_s = max(self._members[name].boot_timeout_s for name in self._waking.claim.hosts)
        return time.time() - self._waking.made_at > longest_s + _PASSES_S

    def _wake(self, names: list[str]) -> str:
        if self._is_opening():
            return self._told
        if self._waking and set(names) <= set(self._waking.claim.hosts):
            why = self._view.notice.refused.get(self._waking.id) or (self._is_late() and "it did not wake in time")
            self._excluded |= dict.fromkeys(names, f"it is asleep: {why}") if why else {}
            return self._told
        earlier, self._waking = self._waking, self._claims.hold(Claim(aim=Aim.WAKE, hosts=tuple(names)))
        if earlier:
            earlier.close()
        self._woken.update(names)
        return f"{fold(names)} to wake"

    def _pause(self, why: str) -> None:
        if why.partition(":")[0] != self._told.partition(":")[0]:
            self._tell(f"waiting for {why}" if self._waking else f"waiting: {why}")
        self._told = why
        time.sleep(_BOOT_POLL_S if self._waking else _POLL_S)
        self._view.refresh()
        if self._waking:
            coming = (self._members[name] for name in self._waking.claim.hosts if name not in self._view.standings)
            self._view.scout.probe(coming, None)
        if not self._ticket:
            self._read_stale(max(_WAITING_POLL_S, self._view.settings.load_max_age_s))
