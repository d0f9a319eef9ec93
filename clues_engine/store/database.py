"""Opening the store: transactions and migrations, and turning the database's errors into messages."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text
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

    @abstractmethod
    def _begin(self, connection: Connection, *, write: bool) -> None:
        """A writer takes the lock first, so that what it reads still holds when it writes."""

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

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                self._begin(connection, write=write)
                yield connection
        except DBAPIError as error:
            said = str(error.orig).strip().partition("\n")[0]
            raise StoreError(f"the store {self.name} cannot be used: {said}{self._remedy(said)}") from None

    def is_current(self) -> bool:
        with self.transaction(write=False) as connection:
            return self._revision(connection) == REVISION

    def migrate(self) -> None:
        if self.is_current():
            return
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.transaction(write=True) as connection:
            # A newer release may have migrated it while we waited for the lock.
            self._revision(connection)
            config.attributes["connection"] = connection
            command.upgrade(config, REVISION)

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
