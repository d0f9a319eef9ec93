"""Opening the store: transactions and migrations, and turning the database's errors into messages."""

import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, StaticPool, create_engine, inspect, text
from sqlalchemy.exc import DBAPIError

from clues_engine.model.errors import CluesError
from clues_engine.store.schema import REVISION

LOCK_WAIT_S = 20


class StoreError(CluesError):
    pass


class Database(ABC):
    is_shared = False  # by several machines

    def __init__(self, url: str, name: str, engine: Engine) -> None:
        self.url, self.name, self._engine = url, name, engine
        self._is_older = False
        self._copy: Engine | None = None

    @abstractmethod
    def _begin(self, connection: Connection, *, write: bool) -> None:
        """A writer takes the lock first, so that what it reads still holds when it writes."""

    @abstractmethod
    def _copy_tables(self, source: Connection, target: Connection, revision: str) -> None:
        """Into an empty SQLite database."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def create(self) -> None: ...

    @abstractmethod
    def is_writable(self) -> bool: ...

    @abstractmethod
    def _remedy(self, complaint: str) -> str: ...

    def now(self, connection: Connection) -> float:
        """The clock that all who share the store agree on."""
        return time.time()

    def open(self) -> None:
        """Refuse what is not ours to use. An older format is left as it is until something is written."""
        self._is_older = not self.is_current()

    def is_current(self) -> bool:
        with self._as_it_is(write=False) as connection:
            return self._revision(connection) == REVISION

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Connection]:
        """A reader of an older store gets a migrated copy: an older controller may still need the original."""
        if self._is_older and not write:
            with self._explained():
                self._copy = self._copy or self._migrated_copy()
                with self._copy.begin() as connection:
                    yield connection
            return
        with self._as_it_is(write=write) as connection:
            if self._is_older:
                self._migrate(connection)
            yield connection
        self._is_older, self._copy = False, None

    def migrate(self) -> None:
        if self._is_older:
            with self.transaction(write=True):
                pass

    @contextmanager
    def _as_it_is(self, *, write: bool) -> Iterator[Connection]:
        with self._explained(), self._engine.begin() as connection:
            self._begin(connection, write=write)
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error) as error:
            said = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise StoreError(f"the store {self.name} cannot be used: {said}{self._remedy(said)}") from None

    def _migrated_copy(self) -> Engine:
        # With no name, SQLite keeps it in memory or an unlinked file, so even a killed process leaves nothing.
        copy = create_engine("sqlite://", creator=lambda: sqlite3.connect(""), poolclass=StaticPool)
        with copy.begin() as target:
            with self._as_it_is(write=False) as source:
                if revision := self._revision(source):
                    self._copy_tables(source, target, revision)
            self._migrate(target)
        return copy

    def _migrate(self, connection: Connection, to: str = REVISION) -> None:
        from alembic import command
        from alembic.config import Config

        # A newer release may have migrated it while we waited for the lock.
        self._revision(connection)
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        command.upgrade(config, to)

    def _revision(self, connection: Connection) -> str | None:
        tables = inspect(connection).get_table_names()
        if not tables:
            return None
        if not {"alembic_version", "lease"} <= set(tables):
            raise StoreError(f"{self.name} is some other program's database; point clues_state_url elsewhere")
        revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if revision and revision > REVISION:
            raise StoreError(
                f"the store {self.name} was written by a newer CLUES (format {revision}); upgrade this one"
            )
        return revision
