"""Where the store and the desk lie. Users' commands need this, and must not wait for the database's library."""

import os
from pathlib import Path

from clues_engine.model.site import SiteSettings


def location(url: str | None) -> Path:
    if url:
        return Path(url.removeprefix("sqlite:///"))
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state").absolute() / "clues" / "state.db"


def desk_folder(settings: SiteSettings) -> Path:
    return Path(settings.public_dir) if settings.public_dir else location(settings.state_url).with_name("desk")
