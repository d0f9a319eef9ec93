"""The process that watches over a lent workstation. It frees the machine on time, with or without a controller."""

from __future__ import annotations

import json
import os
import sys
import time
from typing import Any

from . import config, grant, terms
from .errors import CheckpointError
from .handback import Handback
from .owner import Watch, caller
from .processes import Processes
from .slurm import Slurm, SlurmError
from .terms import Terms

_TICK_S = 2
_RELEASE_TICK_S = 0.25
# A smaller difference from the controller's clock is only the time that its message took.
_SKEW_S = 10


def main(argv: list[str]) -> int:
    """Lend this machine on the terms that come as JSON on standard input."""
    asked = json.load(sys.stdin)
    lent = terms_from(asked)
    answer: dict[str, Any] = {"owner": None, "error": None, "notes": []}
    try:
        _slurm(lent).state()
        answer["owner"] = None if asked["force"] else _watch(lent).glance()
    except SlurmError as error:
        answer["error"] = f"it could not free itself without the controller: {error}"
    if not asked["check"]:
        answer["notes"] = terms.take_notes()
        if not (answer["owner"] or answer["error"]):
            arm(lent)
    print(json.dumps(answer))
    return 0


def terms_from(asked: dict[str, Any]) -> Terms:
    # The role's account may not have root drain another node, nor empty one that is no workstation.
    granted = grant.load() if caller() != "root" else None
    if granted and granted.account == caller() and (refusal := grant.refusal_to_lend(granted, asked["node"])):
        raise CheckpointError(refusal)
    ahead_s = time.time() - asked["now"]
    ahead_s = ahead_s if abs(ahead_s) > _SKEW_S else 0
    ends_at, deadline = asked["ends_at"] + ahead_s, asked["deadline"] + ahead_s
    return Terms(asked["node"], ends_at, deadline, float(asked["owner_idle_s"]), float(asked["owner_load"]), caller())


def arm(lent: Terms, *, only_sooner: bool = False) -> None:
    """Call this before any thread is started."""
    with terms.changing():
        held = terms.lock("guard")
        standing = terms.read() if held is None else None
        if not (only_sooner and standing and standing.deadline <= lent.deadline):
            terms.write(lent)
    if held is None:
        return
    if child := os.fork():
        os.close(held)
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        if not os.fork():
            _detach(held)
            _keep_guarding(held)
    finally:
        os._exit(0)


def _detach(held: int) -> None:
    os.chdir("/")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(nowhere, descriptor)
    os.closerange(3, held)
    os.closerange(held + 1, 4096)


def _slurm(lent: Terms) -> Slurm:
    settings = config.load()
    return Slurm(lent.node, settings.slurm_bin_dir, settings.slurm_conf)


def _watch(lent: Terms) -> Watch:
    return Watch(lent.owner_idle_s, lent.owner_load, lent.caller)


def _keep_guarding(held: int) -> None:
    complaint = ""
    while lent := terms.read():
        try:
            _guard(lent, held)
        except Exception as error:  # noqa: BLE001  (the deadline must outlive any fault)
            if complaint != repr(error):
                terms.note(f"the guard failed, and goes on: {(complaint := repr(error))}")
            time.sleep(_TICK_S)


def _guard(lent: Terms, held: int) -> None:
    """Returns when the terms have changed. Once the machine is free, the process ends."""
    slurm = _slurm(lent)
    owner = _wait_for_the_end(lent)
    with terms.changing():
        if terms.read() != lent:
            return
        if owner:
            now = time.time()
            terms.note(f"released early: {owner}")
            terms.write(lent := lent._replace(ends_at=now, deadline=now + lent.deadline - lent.ends_at))
    # A removal takes the settings away from a guard that goes on, and must still find Slurm.
    handback = Handback(_slurm(lent) if config.SETTINGS.exists() else slurm, at_once=bool(owner))
    while True:
        is_free = handback.step(time.time(), lent, Processes())
        with terms.changing():
            standing = terms.read() or lent
            if standing.ends_at > time.time() + _SKEW_S and not handback.is_holding_jobs():
                # Its threads must not act on the next loan, so a fresh process takes that.
                _hand_over(held)
            lent = standing if standing.deadline < lent.deadline else lent
            if is_free:
                terms.write(None)
                os.close(held)
                os._exit(0)
        time.sleep(_RELEASE_TICK_S)


def _hand_over(held: int) -> None:
    if os.fork():
        os._exit(0)
    _detach(held)
    _keep_guarding(held)
    os._exit(0)


def _wait_for_the_end(lent: Terms) -> str | None:
    """Returns the sign of the owner, if they came first."""
    watch = _watch(lent)
    try:
        while (left_s := lent.ends_at - time.time()) > 0 and terms.read() == lent:
            if owner := watch.look(Processes()):
                return owner
            time.sleep(min(_TICK_S, left_s))
    finally:
        watch.close()
    return None
