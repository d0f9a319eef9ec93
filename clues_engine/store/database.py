"""Opening the store: finding, creating and migrating it, and turning the database's errors into messages."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from sqlalchemy import Connection, Engine, NullPool, create_engine, inspect, text
from sqlalchemy.exc import DBAPIError

from clues_engine.model.errors import CluesError
from clues_engine.store.schema import REVISION

_LOCK_WAIT_S = 20


class StoreError(CluesError):
    pass


@lru_cache(maxsize=4)
def _engine(path: Path) -> Engine:
    """Kept for its compiled statements. It has no pool: Ansible forks, and a connection must not cross a fork."""

    def connect() -> sqlite3.Connection:
        return sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=_LOCK_WAIT_S, isolation_level=None)

    return create_engine("sqlite://", creator=connect, poolclass=NullPool)


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._engine = _engine(path)

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                # A writer takes the lock first, so that what it reads still holds when it writes.
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                yield connection
        except DBAPIError as error:
            raise StoreError(f"the store {self.path} cannot be used: {error.orig}{_remedy(str(error.orig))}") from None

    def exists(self) -> bool:
        try:
            return self.path.stat().st_size > 0
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError as error:
            raise StoreError(f"the store {self.path} cannot be used: {error.strerror}{_remedy('readonly')}") from None

    def create(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o640))
        except OSError as error:
            remedy = "make its folder for this account, or set clues_state_url"
            raise StoreError(f"the store {self.path} cannot be created: {error.strerror}; {remedy}") from None

    def migrate(self) -> None:
        with self.transaction(write=False) as connection:
            if self._revision(connection) == REVISION:
                return
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.transaction(write=True) as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, REVISION)

    def _revision(self, connection: Connection) -> str | None:
        tables = inspect(connection).get_table_names()
        if not tables:
            return None
        if not {"alembic_version", "lease"} <= set(tables):
            raise StoreError(f"{self.path} is some other program's database; point clues_state_url elsewhere")
        revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if revision and revision > REVISION:
            raise StoreError(
                f"the store {self.path} was written by a newer CLUES (format {revision}); upgrade this one"
            )
        return revision


def _remedy(complaint: str) -> str:
    if "readonly" in complaint or "unable to open" in complaint:
        return "; run as the account that owns it and its folder"
    if "not a database" in complaint or "malformed" in complaint:
        return "; move it away, and the next pass carries on from the marks in the scheduler"
    return ""
