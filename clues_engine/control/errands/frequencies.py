"""`clues frequency setup`, and what `clues doctor` says of the nodes' frequencies."""

from collections.abc import Collection, Iterator

from ansible_collections.clues.energy.plugins.module_utils.cpufreq import NO_CPUFREQ

from clues_engine.control.errands.installing import set_up
from clues_engine.control.work import Outcome
from clues_engine.lrms.slurm import Slurm
from clues_engine.model.errors import InputError
from clues_engine.model.scheduler import SLURM, SlurmAccess
from clues_engine.model.site import Host, Site
from clues_engine.site.source import Source

_PLAYBOOK = "_frequency.yml"


def install(site: Site, source: Source, limit: Collection[str] | None, check: bool) -> dict[str, Outcome]:
    """On every node of Slurm's, with frequencies or not: slurm.conf names one prolog for all."""
    names = [host.name for host in site.hosts if SLURM in host.managers and (limit is None or host.name in limit)]
    if not names:
        raise InputError("the prolog is for Slurm, and none of these hosts has it as its clues_lrms")
    return set_up(_PLAYBOOK, site, source, names, check)


def examine(
    site: Site, source: Source, hosts: Collection[Host], awake: Collection[str]
) -> Iterator[tuple[str, bool, str]]:
    """For each host with frequencies to choose from: whether all is well, and what was found."""
    names = [host.name for host in hosts if len(host.frequencies) > 1 and SLURM in host.managers]
    if not names or not isinstance(access := site.managers[SLURM], SlurmAccess):
        return
    config = Slurm(access).config()
    for key in ("Prolog", "Epilog"):
        if not config.has_script(key):
            is_needed = site.settings.apply_advice or (key == "Epilog" and config.has_script("Prolog"))
            yield from (
                (name, not is_needed, f"slurm.conf has no {key}; see `clues frequency setup`") for name in names
            )
    yield from ((name, True, "not tried, as it is not in service") for name in names if name not in awake)
    if tried := [name for name in names if name in awake]:
        for name, outcome in set_up(_PLAYBOOK, site, source, tried, check=True).items():
            yield name, *_verdict(outcome, config.has_script("Prolog"))


def _verdict(outcome: Outcome, is_called: bool) -> tuple[bool, str]:
    if not outcome.ok:
        return False, outcome.message + ("; mend clues_frequencies" if "MHz" in outcome.message else "")
    if NO_CPUFREQ in outcome.notes:
        return True, f"Warning: {NO_CPUFREQ}"
    if outcome.notes:
        return False, f"clues_frequencies is incomplete: {outcome.notes[0]}"
    if outcome.sent:
        return not is_called, "its prolog is missing or out of date; run `clues frequency setup`"
    return True, "it has each of its clues_frequencies, and the prolog"
