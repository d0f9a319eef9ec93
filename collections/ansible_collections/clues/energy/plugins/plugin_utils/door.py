"""How a playbook begins and finishes a pass, with no `clues` command around it."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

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
from clues_engine.model.plan import Orders, Result
from clues_engine.model.site import NODE_GROUP, Site
from clues_engine.model.state import PassResult
from clues_engine.report import handover, summary
from clues_engine.site.build import build_site, store_password
from clues_engine.site.rendering import shared_templates
from clues_engine.site.values import positive_duration
from clues_engine.store.store import LeaseHeld, Store

OPTIONS = ("order_force", "order_nodes", "order_wait", "release_delay", "report_since", "report_until", "report_output")

_T = TypeVar("_T")


def unlock_store(task_vars: Mapping[str, Any]) -> None:
    """Each task is a process of its own, and the plan's file holds no password."""
    if "clues_state_url" in task_vars and (
        password := store_password([str(task_vars["inventory_hostname"])], task_vars["hostvars"])
    ):
        os.environ["PGPASSWORD"] = password


def site_of(task_vars: Mapping[str, Any]) -> Site:
    _refuse_unparsed(task_vars)
    if constants.DEFAULT_KEEP_REMOTE_FILES:
        raise InputError(
            "Ansible's keep_remote_files would leave BMC passwords on disk; switch it off for this playbook"
        )
    names = [str(name) for name in task_vars["groups"].get(NODE_GROUP, [])]
    with shared_templates():
        return build_site(names, task_vars["hostvars"])


def limit_of(task_vars: Mapping[str, Any]) -> frozenset[str]:
    return frozenset(map(str, task_vars["ansible_play_hosts_all"]))


def told(lines: Iterable[str], *, changed: bool = False, **data: Any) -> dict[str, Any]:
    """A task's result. ``summary`` is what the playbook hands to set_stats, and its keys are public."""
    lines = list(lines)
    return {"changed": changed, "lines": lines, "summary": {"errors": [], **data, "lines": lines}}


def rehearsal(site: Site, orders: Orders) -> dict[str, Any]:
    outlook = observe(site, Store.find(site.settings.state_url), orders)
    if outlook.snapshot.blind:
        raise CluesError(outlook.snapshot.blind)
    plan = outlook.plan
    lines = [*summary.plan_lines(plan), *summary.release_lines(plan)]
    kept = summary.left_lines(plan, orders.wake | orders.sleep)
    would = {verb: sorted(getattr(plan, verb)) for verb in ("wake", "sleep", "open", "close")}
    return told([*lines, *kept, *plan.warnings], changed=bool(lines), **summary.result_json(Result()), **would)


def begin(task_vars: Mapping[str, Any], *, check: bool, release: bool) -> dict[str, Any]:
    site, orders = site_of(task_vars), Orders(limit=limit_of(task_vars))
    if release:
        orders = to_release(site, orders.limit, option(task_vars, "release_delay", positive_duration))
    if check:
        return rehearsal(site, orders)
    try:
        # Each task runs in a fork of its own; ansible-playbook is the process that lasts as long as the pass.
        take = partial(passes.begin, site, orders, os.getppid())
        outlook, work = when_free(take) if release else take()
    except LeaseHeld as held:
        if release:
            raise
        return told([f"{held}, so this one does nothing"], **summary.result_json(Result()))
    return told([*summary.dry_run_lines(outlook.plan), *outlook.plan.warnings]) | {"work": saved(work)}


def option(task_vars: Mapping[str, Any], name: str, parse: Callable[[Any], _T]) -> _T | None:
    """One of OPTIONS, the playbooks' own variables. An empty one, as a survey sends it, is not set."""
    value = task_vars.get(name)
    try:
        return None if value in (None, "") else parse(value)
    except ValueError as error:
        raise InputError(f"{name} cannot be {value!r}: {error}") from None


def saved(work: Work) -> str:
    """In a folder of its own, where a step that fails leaves its cause."""
    with _letting_go(work):
        try:
            path = Path(tempfile.mkdtemp(prefix="clues-"), "work.json")
            work.write(path)
        except OSError as error:
            raise CluesError(f"the plan cannot be written: {error}; make room there, or set TMPDIR") from None
    return str(path)


def taken(path: Path) -> Work:
    work = Work.read(path)
    shutil.rmtree(path.parent)
    return work


def give_up(path: Path, cause: str) -> None:
    """Not in the store, which may be the cause."""
    with path.with_suffix(".failed").open("a", errors="replace") as causes:
        causes.write(" ".join(cause.split()) + "\n")


def cause_of_rescue(task_vars: Mapping[str, Any]) -> str:
    """Only the host on which a task failed knows why."""
    result = task_vars.get("ansible_failed_result") or {}
    failed = next((item for item in result.get("results", ()) if item.get("failed")), result)
    return str(failed.get("msg", ""))


def _causes_beside(path: Path) -> list[str]:
    causes = path.with_suffix(".failed")
    return list(dict.fromkeys(causes.read_text().splitlines())) if causes.exists() else []


def end_pass(path: Path) -> tuple[Work, Result]:
    causes, work = _causes_beside(path), taken(path)
    with _letting_go(work):
        return work, passes.finish(work, CluesError("; ".join(causes)) if causes else None)


@contextmanager
def _letting_go(work: Work) -> Iterator[None]:
    """Another machine cannot tell that ansible-playbook has ended, and would wait for the lease to run out."""
    try:
        yield
    except Exception as error:
        with suppress(CluesError):
            Store.require(work.state_url).release(work.token, PassResult(time.time(), False, str(error)))
        raise


def finish(path: Path) -> dict[str, Any]:
    work, result = end_pass(path)
    changed = bool(result.woken or result.slept or result.opened or result.closed)
    answer = told(summary.result_lines(result), changed=changed, **summary.result_json(result))
    if left := left_by(result):
        names, errand = left
        answer["errand"] = saved(replace(work, hosts={name: work.hosts[name] for name in names}, errand=errand))
    return answer


def follow_up(path: Path, login: Login) -> dict[str, Any]:
    done = msgspec.convert(carry_out(taken(path), login), Handover)
    saved_jobs = msgspec.to_builtins(handover.as_json(done))
    return told(handover.lines(done), changed=bool(done.jobs), errors=handover.failures(done), handover=saved_jobs)


def _refuse_unparsed(task_vars: Mapping[str, Any]) -> None:
    """Ansible only warns of a broken inventory, and goes on with whatever it had read of it."""
    inventory = getattr(task_vars["hostvars"], "_inventory", None)
    parsed = getattr(getattr(inventory, "_inventory", None), "processed_sources", None)
    for source in task_vars.get("ansible_inventory_sources", []) if parsed is not None else []:
        if Path(source).is_file() and source not in (parsed or ()):
            raise InputError(f"Ansible could not parse the inventory {source}; mend it first")
