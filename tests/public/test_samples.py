"""What one release stores, a later one reads. A sample is never changed: a new format gets a new one.

Those of the store are in tests/integration/stores, and that of a checkpoint in tests/integration/modules/images.
"""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import pytest

from clues_engine.lrms import marks
from clues_engine.lrms.htcondor import memos as htcondor
from clues_engine.lrms.opennebula import memos as opennebula
from clues_engine.lrms.sge import memos as sge
from clues_engine.model.hook import Call
from clues_engine.model.wish import Wish
from clues_engine.power.advice.keeping import Record
from clues_engine.power.forecast.storage import read_pages
from clues_engine.sharing.graphs.journal import Journal, Trace
from clues_engine.sharing.matrix import Matrix
from clues_engine.store.desk import Desk

HERE = Path(__file__).parent
MEMOS = {"lrms:sge": sge.Memo, "lrms:torque": marks.Memo, "lrms:opennebula": opennebula.Memo}
MEMOS |= {"lrms:htcondor": htcondor.Memo, "hooks": Call, "requests": Wish, "advice": Record}


@pytest.fixture(params=sorted((HERE / "samples").iterdir()), ids=lambda path: path.name)
def sample(request, tmp_path):
    folder = shutil.copytree(request.param, tmp_path / "sample")
    for path in folder.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    return folder


def lost(written, read, where=""):
    """A key that is no longer known would be skipped in silence, and its default taken."""
    if isinstance(written, dict) and isinstance(read, dict):
        return [path for key, each in written.items() for path in lost(each, read.get(key), f"{where}.{key}")]
    if isinstance(written, list) and isinstance(read, list) and len(read) >= len(written):
        return [path for pair in zip(written, read, strict=False) for path in lost(*pair, f"{where}[]")]
    return [] if written == read else [where]


def assert_whole(text, read):
    assert lost(json.loads(text), json.loads(msgspec.json.encode(read))) == []


def test_what_a_pass_published_is_read_whole(sample):
    desk = Desk(sample / "public")
    for name, read in {"site.json": desk.directory, "hosts.json": desk.notice, "answers.json": desk.board}.items():
        assert_whole((desk.path / name).read_text(), read())
    matrix = Matrix(sample, desk.path)
    matrix.load(now=4e9)
    assert_whole((desk.path / "matrix.json").read_text(), matrix.kept)
    assert matrix.get(desk.directory().members[0])


def test_what_users_handed_in_is_read_whole(sample):
    desk = Desk(sample / "public")
    (wish,), rubbish = desk.wishes()
    assert_whole((desk.path / "requests/r1").read_text(), wish.need)
    assert rubbish == []
    (claimed,) = desk.claims.read((desk.path / "claims/c1").stat().st_ctime)
    assert_whole((desk.path / "claims/c1").read_text(), claimed.claim)


def test_interrupted_graph_run_is_taken_up_where_it_was(sample):
    _, *lines = (sample / "graph.run/journal").read_text().splitlines()
    with Journal(sample / "graph.run") as journal:
        for task, line in {json.loads(line)["task"]: line for line in lines}.items():
            assert_whole(line, journal.last[task])
        assert journal.trace(journal.last["left"]) == Trace(began=True, node="n1", ended=True, status=0)


def test_forecast_that_was_stored_foretells_the_same(sample):
    stored = msgspec.msgpack.decode(gzip.decompress((sample / "forecast.msgpack.gz").read_bytes()))
    memory, lessons, _ = read_pages(stored["pages"])
    assert lessons.written == stored["lessons"]
    assert memory.network.forecast(lessons.batch(0, 0)[0]) == pytest.approx(np.array(stored["forecast"]), rel=1e-4)


def test_each_kind_of_memo_in_a_store_is_read_whole():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript((HERE.parent / "integration/stores/0004.sql").read_text())
        rows = connection.execute("SELECT scope, data FROM memos").fetchall()
    assert {scope for scope, _ in rows} == MEMOS.keys()
    for scope, text in rows:
        assert_whole(text, msgspec.json.decode(text, type=MEMOS[scope]))
