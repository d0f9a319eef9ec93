"""Load a site quickly: Ansible takes seconds to render an inventory, so the secret-free result is kept."""

import hashlib
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from clues_engine import __version__
from clues_engine.model.errors import InputError
from clues_engine.site.source import Loaded, Source, Stamp

_READ_TIMEOUT_S = 1800
_UNUSED_FOR_S = 7 * 86400


def load(source: Source) -> Loaded:
    path = _cache_path(source)
    with suppress(OSError, msgspec.DecodeError):
        loaded = msgspec.msgpack.decode(path.read_bytes(), type=Loaded)
        if _is_current(loaded):
            return loaded
    data = _read_inventory(source)
    # A cache that cannot be written only costs time.
    with suppress(OSError):
        _store(path, data)
    return msgspec.msgpack.decode(data, type=Loaded)


def load_afresh(source: Source) -> Loaded:
    return msgspec.msgpack.decode(_read_inventory(source), type=Loaded)


def stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116  (thousands of host_vars files are checked on every pass)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _is_current(loaded: Loaded) -> bool:
    if loaded.max_age_s is not None and not 0 <= time.time() - loaded.read_at < loaded.max_age_s:
        return False
    return all(stamp(path) == known for path, known in loaded.stamps.items())


def _cache_path(source: Source) -> Path:
    ansible_settings = sorted((name, value) for name, value in os.environ.items() if name.startswith("ANSIBLE_"))
    key = (__version__, __file__, str(Path.cwd()), source.inventories, source.limit, ansible_settings)
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "clues"
    return folder / f"site-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}"


def _store(path: Path, data: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_bytes(data)
    draft.replace(path)
    for other in path.parent.glob("site-*"):
        if time.time() - other.stat().st_mtime > _UNUSED_FOR_S:
            other.unlink()


def ansible_environment() -> dict[str, str]:
    """Settings under which Ansible runs from cron, never prompts, and stops at an inventory that it cannot parse."""
    utf8 = any("utf" in os.environ.get(name, "").lower() for name in ("LC_ALL", "LC_CTYPE", "LANG"))
    return {
        **({} if utf8 and os.environ.get("LC_ALL") not in ("C", "POSIX") else {"LC_ALL": "C.UTF-8"}),
        "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",
        "ANSIBLE_INVENTORY_UNPARSED_FAILED": "true",
        "ANSIBLE_ASK_VAULT_PASS": "false",
        "ANSIBLE_ASK_PASS": "false",
        "ANSIBLE_BECOME_ASK_PASS": "false",
    }


def _read_inventory(source: Source) -> bytes:
    """Ansible's settings and plugins are global to a process, so each reading gets a new one."""
    import subprocess

    try:
        run = subprocess.run(
            [sys.executable, "-P", "-m", "clues_engine.site.reader"],
            input=msgspec.json.encode(source),
            capture_output=True,
            env=os.environ | ansible_environment(),
            timeout=_READ_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"Ansible did not finish reading the inventory in {_READ_TIMEOUT_S // 60} minutes") from None
    if run.returncode:
        last_words = run.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(run.stdout.decode(errors="replace") or f"Ansible cannot read the inventory: {last_words}")
    return run.stdout
