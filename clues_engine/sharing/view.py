"""A user's view of the hosts: the matrix, joined with what the controller and the managers say."""

import os
import time
from collections.abc import Collection, Iterable

from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import expand
from clues_engine.model.sharing import Member, Notice, Standing
from clues_engine.model.text import did_you_mean
from clues_engine.placement.choice import Ask, check
from clues_engine.placement.expression import Facts
from clues_engine.placement.hosts import Seen
from clues_engine.placement.parser import parse
from clues_engine.sharing.matrix import Matrix
from clues_engine.sharing.scout import Scout, home_among
from clues_engine.sharing.standings import Standings, is_recent, standings
from clues_engine.sharing.surroundings import Surroundings

# An older reading says nothing of a host's load, even for a choice that is checked before it is used.
USABLE_FOR_S = 900


class View:
    def __init__(self, around: Surroundings) -> None:
        self.around, self.settings = around, around.directory.settings
        self.licences = dict(self.settings.licences)
        self.matrix = Matrix(around.own_folder, around.desk.path if around.desk else None)
        self.scout = Scout(around.directory, self.matrix)
        self.notice = Notice()
        self.standings: Standings = {}

    def refresh(self) -> None:
        self.matrix.load(time.time())
        self.notice = self.around.desk.notice() if self.around.desk else Notice()
        self.standings = standings(self.around, self.notice, self.matrix)

    def seen(self, member: Member, *, may_wake: bool = False) -> Seen:
        last, standing = self.matrix.get(member), self.standings.get(member.name)
        is_current = last is not None and time.time() - last.at < max(USABLE_FOR_S, self.settings.load_max_age_s)
        if may_wake and member.wakes_unseen and not standing and last and last.problem and is_recent(self.notice):
            standing = Standing.ASLEEP, "it does not answer"
        return Seen(member, last, standing, is_current=is_current)

    def members(self, names: str | Iterable[str] | None) -> list[Member]:
        """``names`` are hosts, node sets and clusters; with none, all hosts."""
        every = self.around.directory.members
        if names is None:
            return list(every)
        by_name, chosen = {each.name: each for each in every}, dict[str, Member]()
        for word in (word for each in ([names] if isinstance(names, str) else names) for word in each.split()):
            for name in [word] if word in by_name else expand(word):
                found = [by_name[name]] if name in by_name else [each for each in every if each.share.cluster == name]
                if not found:
                    raise _no_such(name, {*by_name, *(each.share.cluster for each in every)})
                chosen |= {each.name: each for each in found}
        if not chosen:
            raise InputError("the list of hosts is empty")
        return list(chosen.values())

    def ask(self, requirement: str, tasks: int = 1) -> Ask:
        parsed = parse(requirement)
        check(parsed, self.around.directory.members, self.licences)
        return Ask(parsed, tasks, self.local() if "local" in requirement else {})

    def local(self) -> Facts:
        """What `local` stands for in a requirement."""
        from clues_engine.sharing.remote.measure import measure

        home = home_among(self.around.directory.members)
        own = {"cluster": home.share.cluster, "hname": home.name, **dict(home.resources)} if home else {}
        return {"hname": os.uname().nodename, **measure(0, []), **own}


def _no_such(name: str, known: Collection[str]) -> InputError:
    near = did_you_mean(name, known)
    return InputError(f"there is no host or cluster called {name}{near}")
