"""What the roles ask of the engine, so that they read a node's settings exactly as a pass does."""

from collections.abc import Mapping
from typing import Any

from clues_engine.control.errands.sending import work_for
from clues_engine.control.work import Work
from clues_engine.model.errand import Installation
from clues_engine.model.site import Power
from clues_engine.site.build import build_site
from clues_engine.site.variables import Variables

from .calls import Calls

STEPS = ("fit_needs", "fit_sleep", "fit_checkpoints", "fit_frequency", "fit_grant")


def work_on(name: str, hostvars: Mapping[str, Mapping[str, Any]]) -> Work:
    return work_for(build_site([name], hostvars), [name], Installation(check=False))


def needs(name: str, work: Work, hostvars: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    host, variables = work.hosts[name], Variables.of(name, hostvars)
    return {
        "stops_itself": host.sleeps_by_login,
        "mac": variables["clues_mac"] if host.power is Power.WOL else None,
        "is_lent": bool(host.lending),
        "keeps_images": host.keeps_images,
        "criu": variables["clues_criu"] or "criu",
        "has_frequencies": len(host.frequencies) > 1,
    }


def fit(step: str, name: str, calls: Calls, account: str = "") -> dict[str, Any]:
    do = {"fit_sleep": calls.try_sleep, "fit_checkpoints": calls.set_up, "fit_frequency": calls.set_up_frequency}
    outcome = calls.grant(name, account) if step == "fit_grant" else do[step](name)
    changed = outcome.ok and outcome.sent and step != "fit_sleep"
    return {"changed": changed, "failed": not outcome.ok, "msg": outcome.message, "warnings": list(outcome.notes)}
