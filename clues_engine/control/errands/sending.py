"""Starting an errand from the `clues` command."""

import time
from collections.abc import Collection
from typing import Any

import msgspec

from clues_engine.control.runner import run_playbook
from clues_engine.control.work import Work
from clues_engine.model.errand import Calibration, Errand, Handover, Migration, Release
from clues_engine.model.plan import Actions, Result
from clues_engine.model.site import Site
from clues_engine.site.source import Source

_EMPTYING_S = 600
_CALIBRATION_S = 4 * 3600


def work_for(site: Site, names: Collection[str], errand: Errand) -> Work:
    hosts = {host.name: host for host in site.hosts}
    return Work(
        token="",
        state_url=site.settings.state_url or "",
        managers=site.managers,
        settings=site.settings,
        hosts={name: hosts[name] for name in names},
        hostnames={},
        actions=Actions(),
        errand=errand,
    )


def left_by(result: Result) -> tuple[list[str], Errand] | None:
    """The errand that a pass has left to do, and its hosts."""
    if result.to_release:
        return list(result.to_release), Release(deadlines=result.to_release)
    jobs = tuple(job for jobs in result.to_empty.values() for job in jobs)
    return (list(result.to_empty), Migration(jobs=jobs, within_s=_EMPTYING_S)) if jobs else None


def send(site: Site, source: Source, names: Collection[str], errand: Errand) -> Any:
    match errand:
        case Release():
            more_s = max(errand.deadlines.values()) - time.time()
        case Migration():
            more_s = errand.within_s
        case _:
            more_s = _CALIBRATION_S if isinstance(errand, Calibration) else 0
    replies = run_playbook("_errand.yml", source, work_for(site, names, errand), [min(names)], max(0, more_s))
    return msgspec.json.decode(next(each["answer"] for each in replies if "answer" in each))


def follow_up(site: Site, source: Source, result: Result) -> Handover | None:
    left = left_by(result)
    return msgspec.convert(send(site, source, *left), Handover) if left else None
