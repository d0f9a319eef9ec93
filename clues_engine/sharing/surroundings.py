"""What a user's command can reach: the site, a controller's desk if there is one, and a folder of its own."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from clues_engine.model.errors import InputError
from clues_engine.model.scheduler import Access
from clues_engine.model.sharing import Directory
from clues_engine.model.site import SiteSettings
from clues_engine.site import cache
from clues_engine.site.directory import directory_of
from clues_engine.site.source import Source
from clues_engine.store.claims import Claims
from clues_engine.store.desk import USUAL_FOLDER, Desk
from clues_engine.store.place import desk_folder, is_on_a_server, location


class Surroundings(NamedTuple):
    directory: Directory
    desk: Desk | None
    own_folder: Path
    managers: dict[str, Access]  # that this user may ask directly
    is_shut_out: bool = False  # there is a controller, which cannot be told of a run

    @property
    def claims(self) -> Claims:
        """With no desk, a user's runs know only of each other."""
        return self.desk.claims if self.desk else Claims(self.own_folder / "claims")


def find(source: Source, public_dir: Path | None) -> Surroundings:
    if not source.inventories and (folder := public_dir or (USUAL_FOLDER if USUAL_FOLDER.is_dir() else None)):
        desk = Desk(folder.absolute())
        if not (directory := desk.directory()):
            raise InputError(
                f"{folder} holds no site; a pass writes one there, if the site's clues_public_dir names it"
            )
        return Surroundings(directory, desk, _own_folder(str(desk.path)), dict(directory.managers))
    try:
        site = cache.load_for_a_user(source).site
    except InputError as error:
        if source.inventories:
            raise
        raise InputError(
            f"name the site's clues_public_dir with --public-dir, or its inventory with -i ({error})"
        ) from None
    directory, usable = directory_of(site), _usable_desk(site.settings)
    unprivileged = {name: access for name, access in site.managers.items() if not getattr(access, "login", ())}
    return Surroundings(
        directory,
        usable,
        _own_folder(ascii(source.inventories or Path.cwd())),
        unprivileged | directory.managers,
        is_shut_out=not usable
        and (is_on_a_server(site.settings.state_url) or _may_exist(location(site.settings.state_url))),
    )


def _usable_desk(settings: SiteSettings) -> Desk | None:
    if is_on_a_server(settings.state_url) and not settings.public_dir:
        return None
    desk, store = Desk(desk_folder(settings)), location(settings.state_url)
    with suppress(OSError):
        if store.stat().st_uid == os.geteuid() and not desk.claims.path.exists():
            desk.set_up(public=bool(settings.public_dir))
    return desk if os.access(desk.claims.path, os.R_OK | os.W_OK) else None


def _may_exist(path: Path) -> bool:
    try:
        return path.exists()
    except PermissionError:
        return True


def _own_folder(site: str) -> Path:
    name = f"sharing-{hashlib.sha256(os.fsencode(site)).hexdigest()[:16]}"
    homes = [cache.own_folder(), Path(tempfile.gettempdir(), f"clues-{os.geteuid()}")]
    for home in filter(None, homes):
        with suppress(OSError):
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            if home.lstat().st_uid == os.geteuid():
                (home / name / "claims").mkdir(parents=True, exist_ok=True)
                return home / name
    raise InputError("there is no folder for your readings of the hosts; set XDG_CACHE_HOME to one of your own")
