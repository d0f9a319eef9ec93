"""Load a site quickly: Ansible takes seconds to render an inventory, so the secret-free result is kept."""

import hashlib
import os
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from clues_engine.model.errors import InputError
from clues_engine.site.fingerprint import fingerprint
from clues_engine.site.source import COLLECTIONS, Loaded, Source

_READ_TIMEOUT_S = 1800
_KEPT_FOR_S = 7 * 86400
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def load(source: Source) -> Loaded:
    return _unlocking(load_for_a_user(source))


def _unlocking(loaded: Loaded) -> Loaded:
    """PostgreSQL's library takes the store's password from the environment, here and in the playbooks that we start."""
    if loaded.store_password:
        os.environ["PGPASSWORD"] = loaded.store_password
    return loaded


def load_for_a_user(source: Source) -> Loaded:
    path = _cache_path(source)
    if path and (kept := _fetch(path)) and _is_current(kept):
        return kept
    data = _read_inventory(source)
    loaded = msgspec.msgpack.decode(data, type=Loaded)
    # A cache that cannot be written only costs time.
    with suppress(OSError):
        if path and loaded.max_age_s != 0:
            _store(path, data)
        elif path:
            path.unlink()
    return loaded


def load_afresh(source: Source) -> Loaded:
    return _unlocking(msgspec.msgpack.decode(_read_inventory(source), type=Loaded))


def _is_current(loaded: Loaded) -> bool:
    if loaded.max_age_s is not None and not 0 <= time.time() - loaded.read_at < loaded.max_age_s:
        return False
    return fingerprint(loaded.watched, loaded.environment) == loaded.fingerprint


def _cache_path(source: Source) -> Path | None:
    settings = sorted(each for each in os.environ.items() if each[0].startswith("ANSIBLE_") or each[0] == "HOME")
    try:
        key = ascii((_code(), str(Path.cwd()), source.inventories, source.limit, settings))
    except OSError:  # no working directory
        return None
    return folder / f"site-{hashlib.sha256(key.encode()).hexdigest()[:32]}" if (folder := own_folder()) else None


def own_folder() -> Path | None:
    chosen = Path(os.environ.get("XDG_CACHE_HOME", ""))
    try:
        return (chosen if chosen.is_absolute() else Path.home() / ".cache") / "clues"
    except RuntimeError:  # no home
        return None


@cache
def _code() -> bytes:
    """Stands for the code that builds a Site: an upgrade from git changes that, but not the version."""
    engine = Path(__file__).parents[1]
    utilities = COLLECTIONS / "ansible_collections/clues/energy/plugins/module_utils"
    files = [*engine.glob("site/*.py"), *engine.glob("model/*.py"), utilities / "mac.py", utilities / "address.py"]
    return fingerprint(sorted(map(str, files)))


def _fetch(path: Path) -> Loaded | None:
    with suppress(OSError, msgspec.DecodeError), path.open("rb") as file:
        checksum, data = file.read(_CHECKSUM_BYTES), file.read()
        # Under sudo, HOME may be that of a user who must not decide what root switches off.
        if os.fstat(file.fileno()).st_uid == os.geteuid() and hashlib.sha256(data).digest() == checksum:
            return msgspec.msgpack.decode(data, type=Loaded)
    return None


def _store(path: Path, data: bytes) -> None:
    import tempfile

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix="site-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(hashlib.sha256(data).digest() + data)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    for other in path.parent.glob("site-*"):
        if time.time() - other.stat().st_mtime > _KEPT_FOR_S:
            other.unlink()


def ansible_environment() -> dict[str, str]:
    """Settings under which Ansible runs from cron, never prompts, and stops at an inventory that it cannot parse."""
    return {
        # Ansible stops without a UTF-8 locale, and one that SSH brought along may not be installed.
        "LC_ALL": "C.UTF-8",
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
            env=os.environ | ansible_environment() | {"ANSIBLE_DUPLICATE_YAML_DICT_KEY": "warn"},
            timeout=_READ_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"Ansible did not finish reading the inventory in {_READ_TIMEOUT_S // 60} minutes") from None
    if run.returncode:
        if os.environ.get("CLUES_DEBUG"):
            sys.stderr.write(run.stderr.decode(errors="replace"))
        last_words = run.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(run.stdout.decode(errors="replace") or f"Ansible cannot read the inventory: {last_words}")
    return run.stdout
