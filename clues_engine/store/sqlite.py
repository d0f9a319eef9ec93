"""A store in one file."""

import os
import sqlite3
from functools import lru_cache
from pathlib import Path
from typing import cast

from sqlalchemy import Connection, Engine, NullPool, create_engine

from clues_engine.store.database import LOCK_WAIT_S, Database, StoreError


@lru_cache(maxsize=4)
def _engine(path: Path) -> Engine:
    """Kept for its compiled statements. It has no pool: Ansible forks, and a connection must not cross a fork."""

    def connect() -> sqlite3.Connection:
        return sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=LOCK_WAIT_S, isolation_level=None)

    return create_engine("sqlite://", creator=connect, poolclass=NullPool)


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        super().__init__(f"sqlite:///{path}", str(path), _engine(path))
        self._path = path

    def _begin(self, connection: Connection, *, write: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")

    def _copy_tables(self, source: Connection, target: Connection, revision: str) -> None:
        """Page by page, since no pass can write meanwhile."""
        original, copy = (cast("sqlite3.Connection", each.connection.driver_connection) for each in (source, target))
        original.backup(copy)

    def exists(self) -> bool:
        try:
            return self._path.stat().st_size > 0
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError as error:
            raise StoreError(
                f"the store {self.name} cannot be used: {error.strerror}{self._remedy('readonly')}"
            ) from None

    def create(self) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(self._path, os.O_CREAT | os.O_RDWR, 0o640))
        except OSError as error:
            remedy = "make its folder for this account, or set clues_state_url"
            raise StoreError(f"the store {self.name} cannot be created: {error.strerror}; {remedy}") from None

    def is_writable(self) -> bool:
        folder = next(each for each in self._path.parents if each.exists())
        return os.access(folder, os.W_OK) and (not self._path.exists() or os.access(self._path, os.W_OK))

    def _remedy(self, complaint: str) -> str:
        if "readonly" in complaint or "unable to open" in complaint:
            return "; run as the account that owns it and its folder"
        if "not a database" in complaint or "malformed" in complaint:
            return "; move it away, and the next pass carries on from the marks in the scheduler"
        return ""
