"""What a login carries to the host: our program, and the command that reads it. Nothing is installed there."""

import json
import os
import sys
from functools import cache
from pathlib import Path

from clues_engine.model.scheduler import SLURM, SlurmAccess
from clues_engine.model.sharing import Directory, Member
from clues_engine.sharing.remote.wire import as_text
from clues_engine.site.source import COLLECTIONS
from clues_engine.store.files import user_name

_SAMPLE_S = 0.25
_REMOTE = "clues_engine.sharing.remote"
_AGENT = "ansible_collections.clues.energy.plugins.module_utils.agent"
# Each module comes after those that it imports.
_LOADER = """
import json, sys
sources, request = json.loads({!r})
for name, source in sources:
    package, _, leaf = name.rpartition(".")
    module = sys.modules[name] = type(sys)(name)
    module.__package__ = package
    setattr(sys.modules.setdefault(package, type(sys)(package)), leaf, module)
    exec(compile(source, name, "exec"), vars(module))
module.main(request)
"""
# The user's own settings hold for all else: keys, agents, known hosts and jump hosts.
_SSH_OPTIONS = ("BatchMode=yes", "ControlMaster=no", "ClearAllForwardings=yes", "RemoteCommand=none")
_ALIVE_S = 5


def program_for(member: Member, directory: Directory, run_in: bytes | None) -> bytes:
    """A probe samples the rates for a moment. A run only glances at the host, and asks Slurm about it."""
    runs = run_in is not None
    names = [f"{_REMOTE}.{each}" for each in ("wire", "table", "measure", *(("child", "relay") if runs else ()))]
    names += [f"{_AGENT}.processes", f"{_AGENT}.owner"] if member.share.owner else []
    slurm, node = directory.managers.get(SLURM), dict(member.nodes).get(SLURM)
    question = None
    if runs and node and isinstance(slurm, SlurmAccess):
        question = node, str(Path(slurm.bin_dir or "", "scontrol")), slurm.conf
    request = {
        "directory": run_in and as_text(run_in),
        "span_s": 0 if runs else _SAMPLE_S,
        "owner": member.share.owner,
        "is_managed": bool(member.nodes),
        "slurm": question,
        "silence_s": directory.settings.silence_timeout_s,
    }
    sources = [(name, _source(name)) for name in (*names, f"{_REMOTE}.main")]
    return _LOADER.format(json.dumps([sources, request])).encode()


@cache
def _source(name: str) -> str:
    top = Path(__file__).parents[2] if name.startswith(_REMOTE) else COLLECTIONS
    return (top / f"{name.replace('.', '/')}.py").read_text(encoding="utf-8")


def command_for(member: Member, directory: Directory, size: int) -> list[str]:
    """It takes only the address and port from the inventory. The user's words travel on standard input, not here."""
    reader = f"import sys;exec(sys.stdin.buffer.read({size}))"
    if member.share.is_local and directory.controller in ("", os.uname().nodename):
        return [sys.executable, "-ISc", reader]
    settings = directory.settings
    # The host gives up first, so that the command has ended when we let go of its licence.
    patience = (
        f"ConnectTimeout={int(settings.probe_timeout_s) + 2}",  # for one that outlives a caller who was killed
        f"ServerAliveInterval={_ALIVE_S}",
        f"ServerAliveCountMax={int(settings.silence_timeout_s / _ALIVE_S) + 1}",
    )
    argv = ["ssh", "-T", *(f"-o{each}" for each in (*_SSH_OPTIONS, *patience)), "-l", user_name(os.geteuid())]
    argv += ["-p", str(member.share.port)] if member.share.port else []
    return [*argv, "--", member.address, f"exec {member.share.python} -ISc '{reader}'"]
