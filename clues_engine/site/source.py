"""Where a site comes from: Ansible's inventory and vault options."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from clues_engine.model.site import Site

_HOME = Path(__file__).parents[2]
# The folder that holds our ansible_collections: beside the engine in a wheel, one level down in a checkout.
COLLECTIONS = _HOME if (_HOME / "ansible_collections" / "clues").is_dir() else _HOME / "collections"


class Source(Struct, frozen=True, kw_only=True):
    inventories: tuple[str, ...] = ()  # none means Ansible's default
    vault_ids: tuple[str, ...] = ()
    limit: str | None = None

    def ansible_arguments(self) -> list[str]:
        """The options that make ansible-playbook read the same inventory."""
        return [f"--inventory={each}" for each in self.inventories] + [f"--vault-id={each}" for each in self.vault_ids]


@contextmanager
def memory_file(content: bytes) -> Iterator[str]:
    """A path that this process and its children can open, to a file that is never on a disk where Linux allows that."""
    if hasattr(os, "memfd_create"):
        with os.fdopen(os.memfd_create("clues"), "wb", buffering=0) as file:
            os.fchmod(file.fileno(), 0o600)
            file.write(content)
            yield f"/proc/{os.getpid()}/fd/{file.fileno()}"
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as named:
            named.write(content)
            yield named.name


def vault_remedy(error: BaseException) -> str | None:
    """Ansible's complaint and what to do about it, if it could not decrypt something."""
    message = " ".join(str(error).split()).rstrip(".")
    locked = "decrypt" in message.lower() or "vault password" in message.lower()
    return f"{message}; give the right --vault-password-file or --vault-id" if locked else None


class Loaded(Struct, frozen=True, kw_only=True):
    """A site, with what is needed to tell whether it is still current."""

    site: Site
    limit: frozenset[str] | None = None
    store_password: str | None = None  # then this is never cached
    watched: tuple[str, ...] = ()  # files and folders
    environment: tuple[str, ...] = ()  # names of variables
    fingerprint: bytes = b""  # of those two
    read_at: float = 0
    max_age_s: float | None = None  # None lasts until the fingerprint changes
