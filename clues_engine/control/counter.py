"""A user's side of the desk: making, listing, awaiting and cancelling requests. It needs no inventory and no store."""

import os
import secrets
import time

from msgspec.structs import replace

from clues_engine.model.errors import CluesError, InputError
from clues_engine.model.units import format_duration
from clues_engine.model.wish import Answer, Need, Progress, Wish
from clues_engine.placement.parser import parse
from clues_engine.store.desk import MAX_FOR_EACH_USER, Desk
from clues_engine.store.files import user_name

_POLL_S = 0.25


def make(desk: Desk, need: Need) -> str:
    requirement = parse(need.requirement)
    if requirement.one_host and (need.nodes or 1) > 1:
        raise InputError("span[hosts=1] and --nodes contradict each other; leave one out")
    if need.nodes and need.cpus and not need.tasks and need.cpus < need.nodes:
        raise InputError(f"--cpus counts the CPUs of all nodes together, so with {need.nodes} nodes it cannot be less")
    me = user_name(os.geteuid())
    if sum(wish.user == me for wish, _ in standing(desk).values()) >= MAX_FOR_EACH_USER:
        raise CluesError(f"you have {MAX_FOR_EACH_USER} requests already; cancel one with `clues requests --cancel ID`")
    need = replace(need, id=str(10**8 + secrets.randbelow(9 * 10**8)))
    desk.hand_in(need)
    return need.id


def standing(desk: Desk) -> dict[str, tuple[Wish, Answer]]:
    board, now = desk.board(), time.time()
    last = f"the last was {format_duration(now - board.at)} ago" if board.at else "none has run yet"
    unseen = Answer(Progress.WAITING, f"no pass has seen it; {last}")
    wishes = (board.wishes.get(wish.need.id, wish) for wish in desk.wishes()[0])
    return {wish.need.id: (wish, board.answers.get(wish.need.id, unseen)) for wish in wishes if wish.expires_at > now}


def find(desk: Desk, wish_id: str) -> tuple[Wish, Answer]:
    if found := standing(desk).get(wish_id):
        return found
    raise InputError(f"there is no request {wish_id}; it may have expired, and `clues requests` lists those that stand")


def wait_for(desk: Desk, wish_id: str, timeout_s: float | None) -> tuple[Wish, Answer]:
    """Until it is ready or refused, or the time is up."""
    wish, answer = find(desk, wish_id)
    deadline = None if timeout_s is None else time.monotonic() + timeout_s
    while answer.state not in (Progress.READY, Progress.REFUSED) and not (deadline and time.monotonic() > deadline):
        time.sleep(_POLL_S)
        if not (found := standing(desk).get(wish_id)):
            ended = "expired" if wish.expires_at <= time.time() else "was cancelled"
            raise CluesError(f"request {wish_id} {ended} before it was ready: {answer.explanation}")
        wish, answer = found
    return wish, answer


def cancel(desk: Desk, wish_id: str) -> None:
    wish, _ = find(desk, wish_id)
    if wish.user != user_name(os.geteuid()) and os.geteuid() not in (0, desk.path.stat().st_uid):
        raise CluesError(f"request {wish_id} is {wish.user}'s, and only they or an operator can cancel it")
    desk.withdraw(wish_id)
