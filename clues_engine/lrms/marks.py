"""What we keep about a node whose manager has a comment for our mark, and never clears that comment by itself."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.lrms.connector import Memory
from clues_engine.lrms.memory import recall, remember
from clues_engine.model.cluster import MARK


class Memo(Struct, frozen=True, omit_defaults=True):
    closed_at: float | None = None  # by us
    shown: bool = False  # we have seen our comment on it
    stale: bool = False  # it was seen open with our comment still on it, so whoever closes it next is not us
    displaced: str = ""  # the comment that ours took the place of
    facts: dict[str, str] = {}  # what its manager forgets while it is off


_BLANK = Memo()


class Marks:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._memos = recall(memory, Memo)
        self._changed: set[str] = set()

    def __getitem__(self, name: str) -> Memo:
        return self._memos.get(name, _BLANK)

    def is_ours(self, name: str, comment: str) -> bool:
        """Of a node that is closed."""
        is_marked = comment.startswith(MARK)
        if is_marked and not self[name].shown:
            self._keep(name, replace(self[name], shown=True))
        return is_marked and not self[name].stale

    def seen_open(self, name: str, comment: str) -> None:
        memo, stale = self[name], comment.startswith(MARK)
        if memo.closed_at or memo.displaced or memo.stale != stale:
            self._keep(name, replace(memo, closed_at=None, stale=stale, displaced=memo.displaced if stale else ""))

    def facts(self, name: str, reported: Mapping[str, str]) -> dict[str, str]:
        """What is reported now, and what was before of the rest."""
        facts = {**self[name].facts, **reported}
        if facts != self[name].facts:
            self._keep(name, replace(self[name], facts=facts))
        return facts

    def closing(self, name: str, comment: str, now: float) -> None:
        displaced = self[name].displaced if comment.startswith(MARK) else comment
        self._keep(name, replace(self[name], closed_at=now, stale=False, displaced=displaced))

    def save(self) -> None:
        memos = {name: self._memos[name] for name in self._changed}
        self._changed = set()
        remember(self._memory, memos)

    def _keep(self, name: str, memo: Memo) -> None:
        self._memos[name] = memo
        self._changed.add(name)
