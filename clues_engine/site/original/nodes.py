"""The original's nodes: its hosts files, and which of them were disabled."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import MAX_NODES
from clues_engine.site.original.config import Config, Note, text_of

_USUAL_DATABASE = "sqlite:///var/lib/clues2/clues.db"


def addresses(config: Config, section: str, key: str, usual: str) -> dict[str, str]:
    """Each node's BMC, MAC or IP address."""
    name = config.take(section, key, usual)
    if (path := config.file(name)) is None:
        raise InputError(
            f"the hosts file {name} is not in {config.folders[0]}; copy it there, or mend [{section}] {key}"
        )
    found: dict[str, str] = {}
    owners: dict[str, str] = {}
    for number, line in enumerate(text_of(path).split("\n"), 1):
        if not (fields := line.partition("#")[0].split()):
            continue
        place = f"{path.name}, line {number}"
        if len(fields) != 2:
            config.lost.append(Note(place, "it is not ADDRESS NAME alone, so the original dropped it too"))
        elif found.get(fields[1], fields[0]) != fields[0] or owners.get(fields[0].lower(), fields[1]) != fields[1]:
            config.lost.append(Note(place, f"{fields[1]}, or its address, is on an earlier line, which is used"))
        else:
            found[fields[1]], owners[fields[0].lower()] = fields
    if len(found) > MAX_NODES:
        raise InputError(f"{path} has {len(found):,} hosts; the limit is {MAX_NODES:,}")
    return found


def disabled(config: Config, database: Path | None) -> dict[str, bool]:
    """Whether each node that the original had a word on was disabled. Its database's word wins."""
    listed = dict.fromkeys(filter(None, re.split(r"[\s,]+", config.take("general", "DISABLED_HOSTS"))), True)
    url = config.take("general", "DB_CONNECTION_STRING", _USUAL_DATABASE)
    path = database or (config.file(url.removeprefix("sqlite://")) if url.startswith("sqlite://") else None)
    about = "[general] DB_CONNECTION_STRING"
    if path is None:
        problem = "its database was not found" if url.startswith("sqlite://") else "its database is not SQLite"
        config.lost.append(Note(about, f"{problem}, so nodes that `clues disable` held are not known; see --database"))
        return listed
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            rows = connection.execute("SELECT name, enabled FROM hostdata").fetchall()
    except sqlite3.Error as error:
        raise InputError(f"cannot read the disabled nodes from {path}: {error}") from None
    config.lost.append(Note(about, "its history is not imported, only which nodes were disabled"))
    return listed | {str(name): str(enabled) not in ("True", "1") for name, enabled in rows}
