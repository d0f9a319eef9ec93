"""The two scripts that slurmctld runs in native mode. It gives them a bare environment, so they bring their own."""

import os
import pwd
import re
import shlex
import sys
from pathlib import Path

from msgspec import Struct

from clues_engine.lrms.slurm import Slurm
from clues_engine.lrms.slurm.power_saving import PROGRAMS, needs_of
from clues_engine.model.errors import InputError
from clues_engine.model.scheduler import slurm_among
from clues_engine.model.site import Site
from clues_engine.site.source import Source

_SIGNATURE = "# Written by `clues native setup`."
# What says where the store, the inventory, the vault password and Slurm are. None holds a secret.
_KEPT = (
    *("HOME", "PATH", "LANG", "LC_ALL", "XDG_STATE_HOME", "XDG_CACHE_HOME", "SLURM_CONF"),
    *("ANSIBLE_CONFIG", "ANSIBLE_INVENTORY", "ANSIBLE_VAULT_PASSWORD_FILE", "ANSIBLE_VAULT_IDENTITY_LIST"),
)


class Setup(Struct, frozen=True, kw_only=True):
    programs: list[str]
    slurm_conf: list[str]
    sudoers: list[str]


def set_up(site: Site, source: Source, folder: Path, *, write: bool = True) -> Setup:
    needs = needs_of(site)
    if needs is None:
        raise InputError("no host has clues_slurm_mode: native; set that first, with clues_dry_run on for now")
    if not re.fullmatch(r"[\w./+-]+", str(folder)):
        raise InputError(f"slurm.conf and sudoers cannot name {str(folder)!r}; choose a folder with a plain name")
    if any(each.partition("@")[2].startswith("/proc/") for each in source.vault_ids):
        raise InputError("Slurm cannot be asked for the vault password; give --vault-password-file with a file")
    slurm_user = Slurm(slurm_among(site.managers)).config().get("SlurmUser").partition("(")[0]
    account = pwd.getpwuid(os.geteuid()).pw_name
    paths = [folder / verb for verb in PROGRAMS.values()]
    for path in paths:
        if path.exists() and _SIGNATURE.encode() not in path.read_bytes():
            raise InputError(f"{path} exists, and is not ours; move it away, or name another folder")
    if write:
        if not os.access(nearest := next(each for each in (folder, *folder.parents) if each.exists()), os.W_OK):
            raise InputError(f"{account} cannot write to {nearest}; give {folder} to that account while this runs")
        for each in [each for each in (folder, *folder.parents) if not each.exists()][::-1]:
            each.mkdir()
            each.chmod(0o755)
        for path in paths:
            # Slurm may run the old one at any moment.
            draft = path.with_suffix(".new")
            draft.write_text(_script(path, account, source))
            draft.chmod(0o755)
            draft.replace(path)
    rule = f"{slurm_user} ALL=({account}) NOPASSWD: {', '.join(map(str, paths))}"
    return Setup(
        programs=list(map(str, paths)),
        slurm_conf=needs.lines(folder),
        sudoers=[] if slurm_user in (account, "root") else [rule],
    )


def _script(path: Path, account: str, source: Source) -> str:
    command = [sys.executable, "-P", "-m", "clues_engine", "native", path.name, *source.ansible_arguments(), "--"]
    user = shlex.quote(account)
    lines = [
        "#!/bin/sh",
        f"{_SIGNATURE} Run that again after moving CLUES, its inventory or its vault password.",
        "PATH=/usr/bin:/bin",
        f'[ "$(id -un)" = {user} ] || exec sudo -n -u {user} {path} "$1"',
        *(f"export {name}={shlex.quote(os.environ[name])}" for name in _KEPT if name in os.environ),
        f"cd {shlex.quote(str(Path.cwd()))} || cd /",
        "# Older slurmctlds close our output, so errors go to syslog too.",
        f'said=$({shlex.join(command)} "$1" </dev/null 2>&1) && exit',
        "status=$?",
        'logger -t clues -- "$said" 2>/dev/null',
        'printf "%s\\n" "$said" >&2',
        "exit $status",
    ]
    return "\n".join(lines) + "\n"
