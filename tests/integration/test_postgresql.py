"""The store on a real PostgreSQL server."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import msgspec
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from msgspec.structs import replace

from clues_engine.control.passes import carry_through
from clues_engine.control.work import Work
from clues_engine.model.errors import InputError
from clues_engine.model.plan import Actions
from clues_engine.model.site import SiteSettings
from clues_engine.model.state import Entry, Phase, Record
from clues_engine.report.metrics import Metrics
from clues_engine.site.build import build_site, store_password
from clues_engine.site.values import state_server
from clues_engine.store import schema
from clues_engine.store.database import StoreError
from clues_engine.store.holder import Holder
from clues_engine.store.store import LeaseHeld, Store, database_at
from tests import builders, postgresql
from tests.contract.cluster import Task
from tests.contract.site import Stage
from tests.integration.folder_site import FolderSite
from tests.postgresql import PASSWORD
from tests.support import slow


@pytest.fixture(scope="module")
def server():
    with postgresql.server() as running:
        yield running


@pytest.fixture
def url(server, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    return server.new_url()


def change(server, url, statement):
    return server.sql(statement, url.rpartition("/")[2])


def test_only_a_pass_makes_the_tables_and_any_text_can_be_kept(url):
    assert Store.find(url) is None and database_at(url).is_writable()
    store = Store.create(url)
    with database_at(url).transaction(write=False) as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
    text = "'); DROP TABLE nodes; -- %s é"
    record = Record(phase=Phase.FAILED, since=1.5, powered=False, error=text)
    entry = Entry(at=2, node=text, event="wake", after=Phase.BOOTING, output="null \0 and \udcff")
    store.save(store.acquire(os.getpid()), {text: record}, [entry], learned={"pool": {0: b"\0\xff"}})
    assert (store.state().records, store.learned()) == ({text: record}, {"pool": {0: b"\0\xff"}})
    assert store.history(text, 5) == [replace(entry, output="null ? and ?")]


def test_of_many_first_passes_at_once_exactly_one_gets_the_lease(url):
    def first_pass(_):
        try:
            return bool(Store.require(url).acquire(os.getpid()))
        except LeaseHeld:
            return False

    Store.create(url)
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(first_pass, range(8))) == 1


def test_lease_holds_against_a_controller_of_the_same_name_whose_clock_is_wrong(server, url, monkeypatch):
    store = Store.create(url)
    old = store.acquire(os.getpid())
    twin = msgspec.json.encode(replace(Holder.of(os.getpid()), boot_id="another machine's")).decode()
    change(server, url, f"UPDATE lease SET holder = $${twin}$$")
    with monkeypatch.context() as patch, pytest.raises(LeaseHeld):
        patch.setattr(time, "time", lambda now=time.time: now() + 86400)
        store.acquire(os.getpid())
    change(server, url, "UPDATE lease SET expires_at = expires_at - 901")
    store.acquire(os.getpid())
    with pytest.raises(StoreError, match="no longer holds the lease"):
        store.save(old, {"n1": Record()})


def test_newer_store_and_wrong_password_are_refused_clearly(server, url, monkeypatch):
    Store.create(url)
    change(server, url, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer CLUES"):
        Store.create(url)
    monkeypatch.setenv("PGPASSWORD", "wrong-one")
    with pytest.raises(StoreError, match=r"authentication failed .* PGPASSWORD") as refusal:
        Store.find(url)
    assert "wrong-one" not in str(refusal.value)


def test_passes_leave_the_same_ledger_as_in_sqlite(url, monkeypatch, tmp_path):
    def story(folder, state_url):
        folder.mkdir()
        stage = Stage(["own"], monkeypatch, folder)
        stage.site = replace(stage.site, settings=replace(stage.site.settings, state_url=state_url))
        stage.offset_s = 1_800_002_400 - time.time()
        errors = stage.settle()
        stage.cluster.tasks.append(Task(1))
        errors += stage.settle(3)
        ledger, span = Store.require(state_url).ledger, (1.8e9, 1.801e9)
        wakes = ledger.events_by_period(["wake"], *span), ledger.events_by_node(["wake"], *span)
        return (
            errors,
            wakes,
            len(ledger.packed_uses(["off_s"], *span)),
            ledger.meters(*span),
            round(ledger.extent()[1], -2),
        )

    on_server = story(tmp_path / "a", url)
    assert on_server == story(tmp_path / "b", f"sqlite:///{tmp_path}/state.db") and sum(on_server[1][1].values()) == 1


def test_loop_whose_server_went_away_in_a_pass_does_not_wait_for_its_own_lease(server, url):
    def allow(flag):
        server.sql(f"ALTER DATABASE {url.rpartition('/')[2]} ALLOW_CONNECTIONS {flag}")

    store = Store.create(url)
    work = Work(
        token=store.acquire(os.getpid()),
        state_url=url,
        managers={},
        settings=SiteSettings(),
        hosts={},
        hostnames={},
        actions=Actions(),
    )
    for end_the_pass in (lambda its: carry_through(its, print), lambda its: store.release(its.token)):
        allow("false")
        with pytest.raises(StoreError, match="not currently accepting connections"):
            end_the_pass(work)
        allow("true")
        work = replace(work, token=store.acquire(os.getpid()))
        with pytest.raises(LeaseHeld):
            store.acquire(os.getpid())


def test_readers_leave_an_older_store_as_it_is_for_the_controller_that_uses_it(server, url, monkeypatch):
    def read(store):
        wakes = store.ledger.events_by_period(["wake"], 0, 9)
        return store.state(), store.learned(), store.history("n1", 9), wakes

    store, record = Store.create(url), Record(phase=Phase.ASLEEP, powered=False, since=1.8e9 + 0.25)
    entries = [Entry(at=2, node="n1", event="wake")]
    store.save(store.acquire(os.getpid()), {"n1": record}, entries, learned={"pool": {0: b"\0\xff"}})
    written = read(store)
    change(server, url, "UPDATE alembic_version SET version_num = '0003'")
    change(server, url, "DROP TABLE memos; ALTER TABLE nodes DROP COLUMN was_busy, DROP COLUMN IF EXISTS found_at")
    metrics = Metrics(lambda: builders.site(["n1"], state_url=url))
    assert [each.samples[0].value for each in metrics.collect()] == [0] and "older" in metrics.problem
    with monkeypatch.context() as patch:
        patch.setenv("PGOPTIONS", "-c default_transaction_read_only=on")
        assert read(Store.find(url)) == written
    assert change(server, url, "SELECT * FROM alembic_version") == [("0003",)]
    assert read(Store.create(url)) == written and database_at(url).is_current()


@pytest.mark.parametrize(
    "given",
    [
        "postgresql://bo:hunter2/site",
        "postgresql://bo:hunter2%40db/site",
        "postgresql://bo%3Ahunter2@db/site",
        "postgresql://bo:hunter2%00@db/site",
        "postgresql://bo:hunter2@db:port/site",
        "postgresql://bo@db/site&password=hunter2",
        "postgresql://bo@db/site?Password=hunter2",
        "postgresql://bo@db/site?pwd=hunter2",
        "postgresql://bo@db/site?password=a&hunter2",
        "postgresql://bo@db/site?sslmode=require;password=hunter2",
        "postgresql://bo@db/site?sslmode=require?password=hunter2",
        "postgresql://bo@db/site?sslpassword=hunter2",
    ],
)
def test_malformed_url_is_refused_at_both_doors_without_its_password(given):
    for read in (build_site, store_password):
        with pytest.raises(InputError, match="clues_state_url is not valid") as refusal:
            read(["n1"], {"n1": {"clues_state_url": given}})
        assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("door", ["playbook", pytest.param("clues", marks=slow)])
def test_password_in_the_url_opens_the_store_and_is_written_nowhere(server, tmp_path, door):
    url, secret = server.new_url(), quote(PASSWORD, safe="")
    site = FolderSite(tmp_path, clues_state_url=url.replace("clues@", f"clues:{secret}@"))
    done = site.clues("reconcile") if door == "clues" else site.playbook("-vvv")
    assert (done.returncode, site.having("alive")) == (0, set()), done.stdout + done.stderr
    assert change(server, url, "SELECT count(*) FROM nodes") == [(2,)]
    files = [
        path.read_text(errors="replace") for path in tmp_path.rglob("*") if path.is_file() and path != site.inventory
    ]
    assert not [text for text in (done.stdout, done.stderr, *files) if secret in text or PASSWORD in text]


@pytest.mark.parametrize(
    ("given", "kept", "password"),
    [
        ("postgres://bo:p%40ss@db:5433/site?sslmode=require", "postgresql://bo@db:5433/site?sslmode=require", "p@ss"),
        ("postgresql+psycopg://bo:p@s/s@db/site", "postgresql://bo@db/site", "p@s/s"),
        ("postgresql:///site?host=/run/pg&password=x", "postgresql:///site?host=/run/pg", "x"),
        (
            "postgresql:///s?options=-csearch_path%3Dx&passfile=/p",
            "postgresql:///s?options=-csearch_path%3Dx&passfile=/p",
            None,
        ),
        ("postgresql://[::1]:5432,db2/site", "postgresql://[::1]:5432,db2/site", None),
    ],
)
def test_url_is_kept_without_its_password(given, kept, password):
    assert state_server(given) == (kept, password)
