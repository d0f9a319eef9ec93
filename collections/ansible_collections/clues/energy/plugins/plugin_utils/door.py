"""How a playbook begins and finishes a pass, with no `clues` command around it."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible import constants

from clues_engine.control import passes
from clues_engine.control.observe import observe
from clues_engine.control.work import Work
from clues_engine.model.errors import CluesError, InputError
from clues_engine.model.plan import Orders
from clues_engine.model.site import NODE_GROUP
from clues_engine.report import summary
from clues_engine.site.build import build_site
from clues_engine.site.rendering import shared_templates
from clues_engine.store.store import LeaseHeld, Store


def begin(task_vars: Mapping[str, Any], *, check: bool) -> dict[str, Any]:
    _refuse_unparsed(task_vars)
    if constants.DEFAULT_KEEP_REMOTE_FILES:
        raise InputError(
            "Ansible's keep_remote_files would leave BMC passwords on disk; switch it off for this playbook"
        )
    names = [str(name) for name in task_vars["groups"].get(NODE_GROUP, [])]
    with shared_templates():
        site = build_site(names, task_vars["hostvars"])
    orders = Orders(limit=frozenset(map(str, task_vars["ansible_play_hosts_all"])))
    if check:
        outlook = observe(site, Store.find(site.settings.state_url), orders)
        if outlook.snapshot.blind:
            raise CluesError(outlook.snapshot.blind)
        plan = outlook.plan
        return {
            "changed": bool(plan.wake or plan.sleep or plan.open),
            "lines": [*summary.plan_lines(plan), *plan.warnings],
        }
    try:
        # Each task runs in a fork of its own; ansible-playbook is the process that lasts as long as the pass.
        outlook, work = passes.begin(site, orders, os.getppid())
    except LeaseHeld as held:
        return {"lines": [f"{held}, so this one does nothing"]}
    descriptor, path = tempfile.mkstemp(prefix="clues-", suffix=".json")
    os.close(descriptor)
    work.write(Path(path))
    return {"work": path, "lines": [*summary.dry_run_lines(outlook.plan), *outlook.plan.warnings]}


def finish(path: Path) -> dict[str, Any]:
    work = Work.read(path)
    path.unlink()
    result = passes.finish(work)
    changed = bool(result.woken or result.slept or result.opened)
    return {"changed": changed, "lines": summary.result_lines(result), **summary.result_json(result)}


def _refuse_unparsed(task_vars: Mapping[str, Any]) -> None:
    """Ansible only warns of a broken inventory, and goes on with whatever it had read of it."""
    inventory = getattr(task_vars["hostvars"], "_inventory", None)
    parsed = getattr(getattr(inventory, "_inventory", None), "processed_sources", None)
    for source in task_vars.get("ansible_inventory_sources", []) if parsed is not None else []:
        if Path(source).is_file() and source not in (parsed or ()):
            raise InputError(f"Ansible could not parse the inventory {source}; mend it first")
