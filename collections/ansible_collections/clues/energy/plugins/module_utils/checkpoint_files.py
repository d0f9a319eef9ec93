"""The files that make up `clues-checkpoint` on a node."""

from __future__ import annotations

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from .agent.config import KEY, PROGRAM, SETTINGS, SUDO_RULE, SYSTEM_PATH
from .agent.errors import CheckpointError
from .agent.run_options import duration
from .agent.store import locate
from .installation import File, executable, refuse_if_replaceable

SHORTEST_KEY = 16
# The helper's input is a socket, which sudo must not replace; and a PAM session would take it out of the job.
RULE = f"""# Written by clues.energy.checkpoint_setup.
Cmnd_Alias CLUES_CHECKPOINT = {PROGRAM} supervise, {PROGRAM} list-own
Defaults!CLUES_CHECKPOINT env_reset, !requiretty, !use_pty, !log_input, !log_output, !pam_session, !pam_setcred
ALL ALL = (root) NOPASSWD: NOSETENV: CLUES_CHECKPOINT
"""
_PATHS = ("ssh_identity_file", "criu", "slurm_bin_dir", "slurm_conf", "work_dir")


def wanted_files(options: dict[str, Any]) -> dict[Path, File | None]:
    """In the order of writing. None is a file that must not exist."""
    if options["state"] == "absent":
        return dict.fromkeys((KEY, SUDO_RULE, SETTINGS, PROGRAM))
    if not options["archive"]:
        raise CheckpointError("the program is missing; call this module as clues.energy.checkpoint_setup")
    program = executable(options["archive"])
    settings = File(json.dumps(_settings(options), indent=2, sort_keys=True).encode() + b"\n", 0o600)
    if not options["store"]:
        return {SUDO_RULE: None, PROGRAM: program, SETTINGS: settings, KEY: None}
    locate(options["store"])
    if len(options["key"] or "") < SHORTEST_KEY:
        raise CheckpointError(f"a store needs a key of {SHORTEST_KEY} characters or more, the same on every node")
    _validate_rule()
    refuse_if_replaceable(PROGRAM)
    key = File(options["key"].encode(), 0o600)
    return {PROGRAM: program, KEY: key, SETTINGS: settings, SUDO_RULE: File(RULE.encode(), 0o440)}


def _settings(options: dict[str, Any]) -> dict[str, Any]:
    for name in _PATHS:
        if options[name] and not options[name].startswith("/"):
            raise CheckpointError(f"{name} must be an absolute path, not {options[name]!r}")
    if not (options["rate_limit_mb_s"] or 0) >= 0:
        raise CheckpointError("rate_limit_mb_s must not be negative")
    try:
        interval_s = duration(options["interval"] or "0")
    except ValueError:
        raise CheckpointError(f"interval must be a time such as 30m, not {options['interval']!r}") from None
    plain = {name: options[name] or None for name in ("store", "ssh_options", "rate_limit_mb_s", *_PATHS)}
    return {**plain, "interval_s": interval_s or None}


def _validate_rule() -> None:
    if not (visudo := shutil.which("visudo", path=SYSTEM_PATH)):
        raise CheckpointError("checkpoints need sudo; install it")
    checked = subprocess.run([visudo, "-cf", "-"], input=RULE, capture_output=True, text=True, timeout=60)
    if checked.returncode:
        raise CheckpointError(f"visudo refuses the rule: {(checked.stderr or checked.stdout).strip()}")
