import re

import pytest

from clues_engine.model.cluster import Condition
from clues_engine.model.errors import InputError
from clues_engine.model.job import Gres
from tests.unit.slurm.samples import job, node, read

OUR_REASON = "\n   Reason=clues: asleep [root@1894017600]"


@pytest.fixture
def one(tmp_path):
    return lambda *jobs, **fields: read(tmp_path, node(**fields), *jobs).nodes[0]


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ("IDLE", ""),
        ("IDLE+CLOUD+DYNAMIC_NORM+RESERVED", ""),
        ("ALLOCATED", "busy"),
        ("ALLOCATED+", "busy"),
        ("MIXED", "busy"),
        ("IDLE+COMPLETING", "busy"),
        ("IDLE*", "silent"),
        ("IDLE+DRAIN", "closed"),
        ("DRAINED*", "closed silent"),
        ("DRAINING", "closed busy"),
        ("DOWN*+DRAIN", "closed silent"),
        ("DOWN+DRAIN+NOT_RESPONDING", "closed silent"),
        ("IDLE+FAIL", "closed invalid"),
        ("FAILING", "closed busy invalid"),
        ("IDLE+DRAIN+INVALID_REG", "closed invalid"),
        ("MAINT", "maintenance"),
        ("MIXED$", "busy maintenance"),
        ("IDLE+MAINTENANCE+RESERVED", "maintenance"),
        ("IDLE+PLANNED", "planned"),
        ("IDLE+BLOCKED", "planned"),
        ("IDLE@", "rebooting"),
        ("DOWN+REBOOT_ISSUED", "closed rebooting"),
        ("IDLE~", "silent power_saving"),
        ("IDLE+POWER", "silent power_saving"),
        ("ALLOCATED#", "busy silent power_saving"),
        ("IDLE%", "power_saving"),
        ("IDLE+POWER_DOWN", "power_saving"),
        ("UNKNOWN", "unrecognised"),
        ("FUTURE", "unrecognised"),
        ("NAPPING", "unrecognised"),
        ("IDLE+LEVITATING", "unrecognised"),
        ("IDLE?", "unrecognised"),
        ("", "unrecognised"),
    ],
)
def test_state_words_and_suffixes_have_their_meaning(one, state, expected):
    found = one(state=state)
    marks = {name for name in ("busy", "closed", "maintenance", "planned") if getattr(found, name)}
    marks |= {found.condition or "", "" if found.responding else "silent"}
    assert marks - {""} == set(expected.split())


@pytest.mark.parametrize("base", ["ALLOCATED", "MIXED"])
@pytest.mark.parametrize("flag", ["DRAIN", "NOT_RESPONDING", "POWERED_DOWN", "MAINTENANCE", "PLANNED", "NEW_FLAG"])
def test_no_flag_makes_a_working_node_idle(one, base, flag):
    assert one(state=f"{base}+{flag}").busy


def test_unknown_flag_outranks_other_conditions(one):
    assert one(state="IDLE+POWERED_DOWN+NEW_FLAG").condition is Condition.UNRECOGNISED


def test_allocated_cpus_make_a_node_busy_whatever_its_state(one):
    assert one(used=1).busy


@pytest.mark.parametrize(("state", "busy"), [("SUSPENDED", True), ("SOMETHING_NEW", True), ("COMPLETED", False)])
def test_idle_node_is_busy_while_an_unfinished_job_names_it(one, state, busy):
    assert one(job(state=state, nodes="n[1-2]")).busy is busy


@pytest.mark.parametrize("one_line", [True, False])
def test_our_reason_is_read_without_its_stamp(one, one_line):
    free = "\n   Reason=clues: asleep : Not responding [ann@corp@1894017600]\n   Comment=State=IDLE"
    found = one(state="DOWN+DRAIN", free=free, one_line=one_line)
    assert (found.ours, found.reason, found.reason_at) == (True, "clues: asleep : Not responding", 1894017600)
    assert found.state == "DOWN+DRAIN"


@pytest.mark.parametrize(
    ("state", "free"),
    [
        ("DOWN", OUR_REASON),
        ("IDLE+DRAIN", "\n   Reason=was clues: asleep [root@1894017600]"),
        ("IDLE+DRAIN", "\n   Comment=x Reason=clues: asleep [root@1894017600]"),
    ],
)
def test_node_is_not_ours_without_both_drain_and_mark(one, state, free):
    assert not one(state=state, free=free).ours


def test_shape_is_read(one):
    found = one(usable=6, gres="gpu:a100:2(S:0-1),gpu:1g.5gb:3,scratch:no_consume:2K")
    assert (found.cpus, found.reserved_cpus, found.memory_mb, found.sockets, found.weight) == (8, 2, 16000, 2, 3)
    assert found.gres == (Gres("gpu", "a100", 2), Gres("gpu", "1g.5gb", 3), Gres("scratch", None, 2048))
    assert (found.shared_gres, found.features) == ({"scratch"}, {"fast", "ib"})


@pytest.mark.parametrize(
    ("fields", "count"),
    [({"gres_used": " GresUsed=gpu:a100:3(IDX:0,2-3)"}, 3), ({"tres": "gres/gpu=2,gres/gpu:a100=2"}, 2), ({}, 1)],
)
def test_used_gres_comes_from_the_best_source_that_there_is(one, fields, count):
    running = job(state="RUNNING", nodes="n1,n2", tail="TresPerJob=gres:gpu:2")
    assert one(running, gres="gpu:a100:4", **fields).used_gres == (Gres("gpu", "a100", count),)


@pytest.mark.parametrize("one_line", [True, False])
@pytest.mark.parametrize("kept", [9, 11, 14, 30, 200, 380])
def test_node_cut_short_is_refused_with_its_place(tmp_path, one_line, kept):
    first = node("n1", one_line=one_line)
    with pytest.raises(InputError, match=rf"saved0: the node at line {first.count(chr(10)) + 1} "):
        read(tmp_path, first + node("n2", one_line=one_line)[:kept])


def test_threads_are_not_counted_where_the_site_counts_cores_as_cpus(tmp_path):
    def threads(cores):
        shape = {"CPUTot": 8, "Sockets": 2, "CoresPerSocket": cores, "ThreadsPerCore": 2}
        text = re.sub(
            r"(\w+)=\d+", lambda field: f"{field[1]}={shape[field[1]]}" if field[1] in shape else field[0], node()
        )
        return read(tmp_path, text).nodes[0].threads_per_core

    assert (threads(cores=2), threads(cores=4)) == (2, 1)
