import os
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from msgspec.structs import replace

from clues_engine.model.state import Control, Entry, Mode, Phase, Record, Stall
from clues_engine.store import schema
from clues_engine.store import store as store_module
from clues_engine.store.database import StoreError
from clues_engine.store.holder import Holder
from clues_engine.store.place import location
from clues_engine.store.store import LeaseHeld, Store, database_at

RELEASED = sorted(Path(__file__).with_name("stores").glob("*.sql"))


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/a folder?#%/state.db"


@pytest.fixture
def store(url):
    return Store.create(url)


def sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def test_migrations_build_exactly_the_tables_that_the_code_expects(store):
    with database_at(store.url).transaction(write=False) as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
    assert {"name", *Record.__struct_fields__} == set(schema.nodes.columns.keys())


def rows_of(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.row_factory = sqlite3.Row
        tables = [row[0] for row in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        tables.remove("alembic_version")
        return {name: list(map(dict, connection.execute(f'SELECT * FROM "{name}" ORDER BY rowid'))) for name in tables}


@pytest.mark.parametrize("dump", RELEASED, ids=lambda path: path.stem)
def test_store_of_every_released_format_opens_whole(tmp_path, dump):
    sql(tmp_path / "old.db", dump.read_text())
    before = rows_of(tmp_path / "old.db")
    store = Store.require(f"sqlite:///{tmp_path}/old.db")
    read = store.state(), store.history("n1", 9)
    store.add_history([])
    after = rows_of(tmp_path / "old.db")
    assert after.keys() == schema.metadata.tables.keys() and read == (store.state(), store.history("n1", 9))
    for table, rows in before.items():
        assert [{key: new[key] for key in old} for old, new in zip(rows, after[table], strict=True)] == rows
    state = store.state()
    assert {name: record.phase for name, record in state.records.items()} == {"n1": Phase.ASLEEP, "n2": Phase.FAILED}
    assert (state.records["n2"].boot_failures, state.disabled, state.control.mode) == (1, {"n1": "fans"}, Mode.PAUSED)
    assert [entry.event for entry in store.history("n1", 9)] == ["close", "stop", "power_off", "stopped"]


def test_current_format_has_a_sample_with_rows_in_every_table(tmp_path):
    assert RELEASED[-1].stem == schema.REVISION
    sql(tmp_path / "old.db", RELEASED[-1].read_text())
    assert {table for table, rows in rows_of(tmp_path / "old.db").items() if rows} == set(schema.metadata.tables)


@pytest.mark.parametrize("dump", [each for each in RELEASED if each.stem >= "0004"], ids=lambda path: path.stem)
def test_what_a_released_store_holds_for_reports_and_policies_is_read(tmp_path, dump):
    sql(tmp_path / "old.db", dump.read_text())
    store, ever = Store.require(f"sqlite:///{tmp_path}/old.db"), (0, 4e9)
    assert (store.state().stalls, store.state().waits) == ({"8": Stall(1800000030, 1800000060)}, {"1": 1800000090})
    assert [(each.pool, round(each.off_s)) for each in store.ledger.uses(*ever)] == [("like-n1", 120)]
    assert [(each.job, each.delay_s) for each in store.ledger.delays(*ever)] == [("9", 42.5)]
    assert [(each.load, each.watts) for each in store.ledger.readings(*ever)] == [(0.5, 140), (None, 9)]
    assert store.learned() == {"like-n1": {0: b"\x00\xff\x80"}}
    assert (list(store.memos("requests").recall()), store.last_pass().ok) == (["r1"], False)


def test_what_is_saved_comes_back_and_text_stays_text(store):
    nasty = "'); DROP TABLE nodes; -- {{ 7*7 }} é"
    record = Record(phase=Phase.FAILED, since=1.5, powered=False, seen_down=True, boot_failures=2, error=nasty)
    entry = Entry(at=2, node=nasty, event="wake", before=Phase.ASLEEP, after=Phase.BOOTING, exit_code=3, output=nasty)
    store.save(store.acquire(os.getpid()), {nasty: record}, [entry], stalls={"7/1": Stall(1, 2)})
    assert (store.state().records, store.state().stalls) == ({nasty: record}, {"7/1": Stall(1, 2)})
    assert store.history(nasty, 5) == [entry]


def test_only_a_pass_creates_the_store(url):
    assert Store.find(url) is None
    with pytest.raises(StoreError, match="only a pass creates one"):
        Store.require(url)
    assert not location(url).parent.exists()


def test_store_lives_under_xdg_state_home_by_default(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert Path(Store.create(None).name) == tmp_path / "clues" / "state.db"


def test_of_many_first_passes_at_once_exactly_one_gets_the_lease(url):
    script = (
        "import os, sys; from clues_engine.store.store import *\ntry: Store.create(sys.argv[1]).acquire(os.getppid())\n"
    )
    script += "except LeaseHeld: sys.exit(9)"
    with ThreadPoolExecutor(4) as pool:
        codes = pool.map(lambda _: subprocess.run([sys.executable, "-c", script, url]).returncode, range(4))
    assert sorted(codes) == [0, 9, 9, 9]


def test_lease_of_a_killed_process_is_taken_at_once_and_its_token_stops_working(store):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as holder:
        old = store.acquire(holder.pid)
        with pytest.raises(LeaseHeld, match=f"process {holder.pid}"):
            store.acquire(os.getpid())
        holder.kill()
    store.acquire(os.getpid())
    with pytest.raises(StoreError, match="no longer holds the lease"):
        store.save(old, {"n1": Record()})
    store.release(old)
    with pytest.raises(LeaseHeld):
        store.acquire(os.getpid())


def test_holder_on_another_machine_is_waited_for_until_its_lease_expires(store, monkeypatch):
    store.acquire(os.getpid())
    elsewhere = msgspec.json.encode(replace(Holder.of(2**22 + 1), host="elsewhere")).decode()
    sql(store.name, f"UPDATE lease SET holder = '{elsewhere}'")
    with pytest.raises(LeaseHeld, match="on elsewhere"):
        store.acquire(os.getpid())
    later = time.time() + store_module.LEASE_S + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert store.acquire(os.getpid())


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_process_that_only_shares_the_holders_id_is_not_the_holder():
    me = Holder.of(os.getpid())
    assert [each.is_gone() for each in (me, replace(me, started="1"), replace(me, boot_id="old"))] == [
        False,
        True,
        True,
    ]


def test_brake_never_replaces_an_operators_pause(store):
    token = store.acquire(os.getpid())
    store.set_control(Control(Mode.PAUSED), Entry(at=1, node=None, event="pause"))
    store.save(token, {}, brake=Control(Mode.NO_SLEEP))
    assert store.state().control.mode is Mode.PAUSED


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: sql(path, "UPDATE alembic_version SET version_num = '9999'"), "newer CLUES"),
        (lambda path: sql(path, "DROP TABLE lease"), "other program's database"),
        (lambda path: path.write_text("not a database, but long enough to be read as one\n" * 9), "move it away"),
    ],
)
def test_store_that_is_not_ours_to_write_is_refused_untouched(store, url, spoil, words):
    spoil(path := Path(store.name))
    before = path.read_bytes()
    with pytest.raises(StoreError, match=words):
        Store.create(url)
    assert path.read_bytes() == before
