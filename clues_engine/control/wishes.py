"""A pass's part in requests: take them from the desk, remember what they hold, and publish the answers."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from clues_engine.model.errors import CluesError
from clues_engine.model.site import SiteSettings
from clues_engine.model.wish import Answer, Progress, Wish
from clues_engine.store.desk import Board, Desk
from clues_engine.store.place import desk_folder
from clues_engine.store.store import Store

_SCOPE = "requests"
_DRAFT_S = 60


class Tray(Struct, frozen=True):
    live: tuple[Wish, ...] = ()
    new: tuple[Wish, ...] = ()
    rubbish: tuple[str, ...] = ()
    problem: str | None = None


def desk_of(settings: SiteSettings) -> Desk:
    return Desk(desk_folder(settings))


def collect(settings: SiteSettings, store: Store | None, now: float) -> Tray:
    """A request stays as it was first seen, whatever its owner writes in its file later."""
    desk = desk_of(settings)
    try:
        found, rubbish = desk.wishes() if desk.exists() else ([], [])
    except CluesError as error:
        return Tray(problem=str(error))
    memos = store.memos(_SCOPE).recall() if store and found else {}
    live, new = [], []
    for wish in found:
        known = msgspec.json.decode(memos[wish.need.id], type=Wish) if wish.need.id in memos else None
        is_new = known is None or known.user != wish.user
        wish = replace(wish, made_at=min(wish.made_at, now)) if is_new or known is None else known
        if wish.expires_at <= now:
            rubbish.append(wish.need.id)
            continue
        live.append(wish)
        new += [wish] if is_new else []
    return Tray(tuple(live), tuple(new), tuple(rubbish))


def settle(
    settings: SiteSettings, store: Store, token: str, tray: Tray, answers: Mapping[str, Answer], now: float
) -> None:
    desk = desk_of(settings)
    if tray.problem:
        raise CluesError(tray.problem)
    if settings.public_dir:
        desk.set_up(public=True)
    elif not desk.exists():
        return
    wishes = {}
    for wish in tray.live:
        answer = answers[wish.need.id]
        is_ready = answer.state is Progress.READY
        wishes[wish.need.id] = replace(wish, held=answer.nodes) if is_ready else replace(wish, coming=answer.nodes)
    memos = store.memos(_SCOPE, token)
    memos.remember(
        dict.fromkeys(memos.recall()) | {key: msgspec.json.encode(each).decode() for key, each in wishes.items()}
    )
    desk.clear(tray.rubbish, now - _DRAFT_S)
    desk.publish(Board(at=now, wishes=wishes, answers=dict(answers)))
