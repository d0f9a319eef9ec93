"""Where the store and the desk lie. Users' commands need this, and must not wait for the database's library."""

import os
from pathlib import Path

from clues_engine.model.site import SiteSettings


def is_on_a_server(url: str | None) -> bool:
    return bool(url and url.startswith("postgresql://"))


def location(url: str | None) -> Path:
    """The store's file; for one on a server, where it would be by default."""
    if url and not is_on_a_server(url):
        return Path(url.removeprefix("sqlite:///"))
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state").absolute() / "clues" / "state.db"


def desk_folder(settings: SiteSettings) -> Path:
    return Path(settings.public_dir) if settings.public_dir else location(settings.state_url).with_name("desk")
