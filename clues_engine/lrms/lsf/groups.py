"""Lists of hosts and host groups, as queues and `bsub -m` have them."""

import re
from collections.abc import Iterable, Sequence

from clues_engine.lrms.lsf.tables import Row
from clues_engine.model.nodeset import short_name

_EVERY = ("all", "others", "allremote")
_PREFERENCE = re.compile(r"(\+\d*|!|/)+$")


class Groups:
    def __init__(self, hosts: Sequence[str], groups: Iterable[Row]) -> None:
        self._hosts = tuple(hosts)
        self._names = {short_name(name): name for name in hosts} | {name: name for name in hosts}
        self._groups = {row["GROUP_NAME"]: row["HOSTS"] for row in groups}
        self._known: dict[str, tuple[str, ...]] = {}

    def host(self, name: str) -> str | None:
        return self._names.get(name) or self._names.get(short_name(name))

    def members(self, text: str) -> tuple[str, ...]:
        """A group that we were not shown may hold any host."""
        if text not in self._known:
            self._known[text] = ()  # so that a group which holds itself ends
            chosen: dict[str, None] = {}
            barred: set[str] = set()
            for word in re.findall(r"[^\s:,]+", text):
                name = _PREFERENCE.sub("", word.lstrip("~"))
                if host := self.host(name):
                    found: tuple[str, ...] | None = (host,)
                else:
                    found = self.members(self._groups[name]) if name in self._groups else None
                if word.startswith("~"):
                    barred.update(found or ())
                elif name not in ("none", "-"):
                    chosen |= dict.fromkeys(self._hosts if found is None or name in _EVERY else found)
            self._known[text] = tuple(name for name in chosen if name not in barred)
        return self._known[text]
