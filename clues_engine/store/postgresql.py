"""A store on a PostgreSQL server, which several controllers may share."""

from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, Engine, MetaData, NullPool, create_engine, inspect

from clues_engine.store.database import LOCK_WAIT_S, Database, StoreError

# A controller that hangs or vanishes in a transaction must not hold up the others.
_LIMITS = {"lock_timeout": LOCK_WAIT_S, "idle_in_transaction_session_timeout": 60, "statement_timeout": 300}
_CONNECTING = {"connect_timeout": 10, "tcp_user_timeout": 60_000, "keepalives_idle": 30, "application_name": "clues"}


@lru_cache(maxsize=4)
def _engine(url: str) -> Engine:
    try:
        import psycopg
        from psycopg.conninfo import conninfo_to_dict
        from psycopg.types.string import StrDumperUnknown
    except ImportError:
        raise StoreError("a store in PostgreSQL needs psycopg; install clues-engine[postgresql]") from None

    class AnyText(StrDumperUnknown):
        """What a program printed may hold a null or a broken character, and the server takes neither."""

        def dump(self, obj: str) -> bytes:
            return obj.replace("\0", "?").encode(errors="replace")

    def connect() -> Any:
        given: dict[str, Any] = _CONNECTING | conninfo_to_dict(url) | {"client_encoding": "utf8"}
        connection = psycopg.connect(**given, prepare_threshold=None)
        connection.adapters.register_dumper(str, AnyText)
        return connection

    # It has no pool: Ansible forks, and a connection must not cross a fork.
    return create_engine("postgresql+psycopg://", creator=connect, poolclass=NullPool, use_native_hstore=False)


class PostgreSQL(Database):
    is_shared = True

    def __init__(self, url: str) -> None:
        super().__init__(url, url, _engine(url))

    def _begin(self, connection: Connection, *, write: bool) -> None:
        # They are set for each transaction, and so also hold behind a connection pooler.
        steps = [f"SET LOCAL {name} = '{seconds}s'" for name, seconds in _LIMITS.items()]
        if write:
            steps.append("SELECT pg_advisory_xact_lock(hashtext('clues'), hashtext(current_schema()))")
        isolation = "READ COMMITTED" if write else "REPEATABLE READ"
        connection.exec_driver_sql("; ".join([f"SET TRANSACTION ISOLATION LEVEL {isolation}", *steps]))

    def _copy_tables(self, source: Connection, target: Connection, revision: str) -> None:
        self._migrate(target, revision)
        ours = MetaData()
        ours.reflect(target, only=lambda name, _: name != "alembic_version")
        for table in ours.tables.values():
            target.execute(table.delete())
            for rows in source.execute(table.select().execution_options(yield_per=10_000)).mappings().partitions():
                target.execute(table.insert(), list(map(dict, rows)))

    def now(self, connection: Connection) -> float:
        return float(connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())").scalar_one())

    def exists(self) -> bool:
        with self._as_it_is(write=False) as connection:
            return bool(inspect(connection).get_table_names())

    def create(self) -> None:
        """The database is the administrator's to make. Migrating makes the tables."""

    def is_writable(self) -> bool:
        may_write = (
            "has_table_privilege('lease', 'UPDATE')"
            if self.exists()
            else "has_schema_privilege(current_schema(), 'CREATE')"
        )
        with self._as_it_is(write=False) as connection:
            return bool(connection.exec_driver_sql(f"SELECT {may_write} AND NOT pg_is_in_recovery()").scalar_one())

    def _remedy(self, complaint: str) -> str:
        if "password" in complaint:
            return "; put the right one in PGPASSWORD or ~/.pgpass"
        if "permission denied" in complaint:
            return "; make this role the owner of the database"
        return ""
