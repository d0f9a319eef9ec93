"""A node's settings, as `checkpoint_setup` wrote them. Only root can read them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

from .errors import CheckpointError

PROGRAM = Path("/usr/local/bin/clues-checkpoint")
FOLDER = Path("/etc/clues-checkpoint")
SETTINGS = FOLDER / "config.json"
KEY = FOLDER / "key"
SUDO_RULE = Path("/etc/sudoers.d/clues-checkpoint")
RUN = Path("/run/clues-checkpoint")
WORK = "/var/spool/clues-checkpoint"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
MB = 1 << 20


class Config(NamedTuple):
    store: str | None = None
    ssh_options: tuple[str, ...] = ()
    ssh_identity_file: str | None = None
    criu: str = "criu"
    slurm_bin_dir: str | None = None
    slurm_conf: str | None = None
    rate_limit_mb_s: float | None = None
    interval_s: float | None = None
    work_dir: str = WORK
    key: bytes = b""

    def __repr__(self) -> str:
        return f"Config(store={self.store!r})"


def load() -> Config:
    """The defaults, on a node that has no settings."""
    try:
        settings = json.loads(SETTINGS.read_text()) if SETTINGS.exists() else {}
        known = {name: value for name, value in settings.items() if name in Config._fields and value is not None}
        known["ssh_options"] = tuple(known.get("ssh_options", ()))
        known["key"] = KEY.read_bytes() if known.get("store") else b""
    except (OSError, ValueError, AttributeError) as error:
        raise CheckpointError(f"cannot read the settings in {FOLDER}: {error}") from None
    return Config(**known)
