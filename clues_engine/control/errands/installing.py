"""`clues checkpoint setup`: the node's program, by the collection's module."""

from collections.abc import Collection

import msgspec

from clues_engine.control.errands.sending import work_for
from clues_engine.control.runner import run_playbook
from clues_engine.control.work import Outcome
from clues_engine.model.errand import Installation
from clues_engine.model.errors import InputError
from clues_engine.model.site import Site
from clues_engine.site.source import Source

_PER_HOST_S = 2


def install(site: Site, source: Source, limit: Collection[str] | None, check: bool) -> dict[str, Outcome]:
    """An outcome's ``sent`` says whether the host was changed."""
    names = [
        host.name for host in site.hosts if (host.lending or host.keeps_images) and host.name in (limit or [host.name])
    ]
    if not names:
        raise InputError(
            "none of these hosts is a workstation or has a store; set clues_lend or clues_checkpoint_store"
        )
    return set_up("_setup.yml", site, source, names, check)


def set_up(playbook: str, site: Site, source: Source, names: Collection[str], check: bool) -> dict[str, Outcome]:
    work = work_for(site, names, Installation(check=check))
    replies = run_playbook(playbook, source, work, names, _PER_HOST_S * len(names))
    return {name: msgspec.convert(each, Outcome) for reply in replies for name, each in reply.get("set_up", {}).items()}
