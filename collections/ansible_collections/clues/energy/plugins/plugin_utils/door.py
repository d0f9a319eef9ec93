"""How a playbook begins and finishes a pass, with no `clues` command around it."""

import os
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from ansible import constants
from msgspec.structs import replace

from clues_engine.control import passes
from clues_engine.control.errands.carry import carry_out
from clues_engine.control.errands.links import Login
from clues_engine.control.errands.sending import left_by
from clues_engine.control.observe import observe
from clues_engine.control.orders import to_release, when_free
from clues_engine.control.work import Work
from clues_engine.model.errand import Handover
from clues_engine.model.errors import CluesError, InputError
from clues_engine.model.plan import Orders
from clues_engine.model.site import NODE_GROUP
from clues_engine.report import handover, summary
from clues_engine.site.build import build_site, store_password
from clues_engine.site.rendering import shared_templates
from clues_engine.site.values import positive_duration
from clues_engine.store.store import LeaseHeld, Store


def unlock_store(task_vars: Mapping[str, Any]) -> None:
    """Each task is a process of its own, and the plan's file holds no password."""
    if "clues_state_url" in task_vars and (
        password := store_password([str(task_vars["inventory_hostname"])], task_vars["hostvars"])
    ):
        os.environ["PGPASSWORD"] = password


def begin(task_vars: Mapping[str, Any], *, check: bool, release: bool) -> dict[str, Any]:
    _refuse_unparsed(task_vars)
    if constants.DEFAULT_KEEP_REMOTE_FILES:
        raise InputError(
            "Ansible's keep_remote_files would leave BMC passwords on disk; switch it off for this playbook"
        )
    names = [str(name) for name in task_vars["groups"].get(NODE_GROUP, [])]
    with shared_templates():
        site = build_site(names, task_vars["hostvars"])
    orders = Orders(limit=frozenset(map(str, task_vars["ansible_play_hosts_all"])))
    if release:
        orders = to_release(site, orders.limit, _release_delay_s(task_vars))
    if check:
        outlook = observe(site, Store.find(site.settings.state_url), orders)
        if outlook.snapshot.blind:
            raise CluesError(outlook.snapshot.blind)
        plan = outlook.plan
        return {
            "changed": bool(plan.wake or plan.sleep or plan.open or plan.close or summary.release_lines(plan)),
            "lines": [*summary.plan_lines(plan), *summary.release_lines(plan), *plan.warnings],
        }
    try:
        # Each task runs in a fork of its own; ansible-playbook is the process that lasts as long as the pass.
        take = partial(passes.begin, site, orders, os.getppid())
        outlook, work = when_free(take) if release else take()
    except LeaseHeld as held:
        if release:
            raise
        return {"lines": [f"{held}, so this one does nothing"]}
    return {"work": _saved(work), "lines": [*summary.dry_run_lines(outlook.plan), *outlook.plan.warnings]}


def _release_delay_s(task_vars: Mapping[str, Any]) -> float | None:
    try:
        return positive_duration(task_vars["release_delay"]) if "release_delay" in task_vars else None
    except ValueError as error:
        raise InputError(f"release_delay cannot be {task_vars['release_delay']!r}: {error}") from None


def _saved(work: Work) -> str:
    descriptor, path = tempfile.mkstemp(prefix="clues-", suffix=".json")
    os.close(descriptor)
    work.write(Path(path))
    return path


def finish(path: Path) -> dict[str, Any]:
    work = Work.read(path)
    path.unlink()
    result = passes.finish(work)
    changed = bool(result.woken or result.slept or result.opened or result.closed)
    told = {"changed": changed, "lines": summary.result_lines(result), **summary.result_json(result)}
    if left := left_by(result):
        names, errand = left
        told["errand"] = _saved(replace(work, hosts={name: work.hosts[name] for name in names}, errand=errand))
    return told


def follow_up(path: Path, login: Login) -> dict[str, Any]:
    work = Work.read(path)
    path.unlink()
    done = msgspec.convert(carry_out(work, login), Handover)
    return {"changed": bool(done.jobs), "lines": handover.lines(done), "errors": handover.failures(done)}


def _refuse_unparsed(task_vars: Mapping[str, Any]) -> None:
    """Ansible only warns of a broken inventory, and goes on with whatever it had read of it."""
    inventory = getattr(task_vars["hostvars"], "_inventory", None)
    parsed = getattr(getattr(inventory, "_inventory", None), "processed_sources", None)
    for source in task_vars.get("ansible_inventory_sources", []) if parsed is not None else []:
        if Path(source).is_file() and source not in (parsed or ()):
            raise InputError(f"Ansible could not parse the inventory {source}; mend it first")
