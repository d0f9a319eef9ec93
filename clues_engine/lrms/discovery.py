"""Finding the resource managers that this shell can reach, for commands that run before there is an inventory."""

import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from clues_engine.model.errors import InputError
from clues_engine.model.scheduler import SLURM, Access, OpenNebulaAccess, SlurmAccess, ToolAccess

# A command that each has, and the others lack. Slurm brings a `qstat` and a `pbsnodes` of its own.
_PROGRAMS = {
    SLURM: "scontrol",
    "sge": "qhost",
    "pbspro": "pbs_rstat",
    "torque": "momctl",
    "lsf": "bhosts",
    "htcondor": "condor_status",
    "opennebula": "onehost",
    "kubernetes": "kubectl",
}
_VARIABLES = {
    "sge": ("SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT", "SGE_EXECD_PORT"),
    "pbspro": ("PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT"),
    "torque": ("PBS_SERVER", "PBS_DEFAULT"),
    "lsf": ("LSF_ENVDIR", "LSF_SERVERDIR", "LSF_BINDIR", "LSF_LIBDIR"),
    "htcondor": ("CONDOR_CONFIG",),
    "kubernetes": ("KUBECONFIG",),
}
_PLAIN = {"clues_slurm_conf": "SLURM_CONF", "clues_opennebula_auth_file": "ONE_AUTH"}


def at_hand(named: Collection[str]) -> dict[str, Access]:
    """The managers that were named, or else those whose commands are on PATH. One that is missed would lose jobs."""
    if "own" in named:
        raise InputError("a site's own connector is found through the inventory; give -i, and leave out --lrms")
    found = [name for name, program in _PROGRAMS.items() if shutil.which(program)]
    # These two have clients on many machines that are no part of their clusters.
    managers = named or [name for name in found if name not in ("opennebula", "kubernetes")] or found[:1] or [SLURM]
    special: dict[str, Access] = {SLURM: SlurmAccess(), "opennebula": OpenNebulaAccess()}
    return {name: special.get(name) or ToolAccess(manager=name) for name in managers}


def settings_of(managers: Iterable[str]) -> dict[str, object]:
    """What of this shell's environment an inventory needs to reach the same managers."""
    settings: dict[str, object] = {}
    for manager in managers:
        program = shutil.which("pbsnodes" if manager in ("pbspro", "torque") else _PROGRAMS[manager])
        if manager == "opennebula":
            settings["clues_opennebula_url"] = os.environ.get("ONE_XMLRPC")
        elif program:
            settings[f"clues_{manager}_bin_dir"] = str(Path(program).absolute().parent)
        for name, variable in _PLAIN.items():
            if name.startswith(f"clues_{manager}_") and (path := os.environ.get(variable)):
                settings[name] = str(Path(path).absolute())
        variables = {name: os.environ[name] for name in _VARIABLES.get(manager, ()) if os.environ.get(name)}
        settings[f"clues_{manager}_environment"] = variables
    return {name: value for name, value in settings.items() if value}
