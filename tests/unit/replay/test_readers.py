"""Traces and power models, as files."""

import gzip
from datetime import datetime

import pytest

from clues_engine.model.errors import InputError
from clues_engine.model.watts import TAURUS
from clues_engine.replay import trace as trace_module
from clues_engine.replay.jobs import Skip, TraceJob
from clues_engine.replay.power_file import read_power_model
from clues_engine.replay.trace import read_trace
from tests.support import outside_data


def row(number, submit, run_s, given=4, asked=-1, limit_s=-1):
    return f"{number} {submit} -1 {run_s} {given} -1 -1 {asked} {limit_s}{' -1' * 9}\n"


SWF = "; MaxNodes: 4\n; MaxProcs: 32\n" + row(1, 50, 10) + row(2, 5, 20, -1, 8, 600)
SACCT = """\
JobID|Submit|Start|End|NNodes|NCPUS|Timelimit|State|Partition
7|2025-01-13T10:00:00|2025-01-13T10:00:05|2025-01-13T11:00:05|2|16|1-02:00:00|COMPLETED|main
7.batch|2025-01-13T10:00:05|2025-01-13T10:00:05|2025-01-13T11:00:05|1|8||COMPLETED|
8_1|2025-01-13T09:00:00|2025-01-13T09:00:00|2025-01-13T09:00:30|1|4|UNLIMITED|FAILED|gpu
9|2025-01-13T12:00:00|2025-01-13T12:00:05|Unknown|1|4|30:00|RUNNING|main
10|2025-01-13T12:00:00|None|2025-01-13T12:10:00|1|4|30:00|CANCELLED by 5|main
"""
POWER = """\
busy_watts: 190.738
idle_watts: 95 W
off_watts: 9.75
boot_watts: 125.17
stop_watts: 101
boot_time: 2m32s
stop_time: 6
"""


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        (path := tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return saved


def test_swf_is_sorted_and_unknown_fields_fall_back(saved):
    trace = read_trace(saved(SWF))
    assert trace.jobs == [TraceJob("2", 5, 20, 8, 600), TraceJob("1", 50, 10, 4, None)]
    assert (trace.nodes, trace.cores_per_node) == (4, 8)


def test_swf_needs_no_header_and_may_have_more_columns(saved):
    assert len(read_trace(saved(row(1, 0, 10).replace("\n", " 5 extra\n"))).jobs) == 1


def test_swf_rows_that_cannot_run_are_counted_by_cause(saved):
    trace = read_trace(saved(SWF + row(3, 9, 0) + row(4, 9, -1) + row(5, 9, 5, -1) + row(6, -1, 5)))
    assert trace.skipped == {Skip.NEVER_RAN: 2, Skip.NO_SIZE: 1, Skip.NO_SUBMIT_TIME: 1}


@pytest.mark.parametrize(("name", "offset_s"), [("US/Pacific", -28800), ("Nowhere/Known", 3600), ("../x", 3600)])
def test_swf_clock_and_zone_come_from_the_header_and_a_zones_name_beats_its_offset(saved, name, offset_s):
    trace = read_trace(saved(f"; UnixStartTime: 1163199901\n; TimeZone: 3600\n; TimeZoneString: {name}\n{SWF}"))
    assert (trace.jobs[0].submit, trace.utc_offset_s(trace.jobs[0].submit)) == (1163199906, offset_s)


def test_sacct_gives_finished_jobs_and_counts_the_rest(saved):
    trace = read_trace(saved(SACCT))
    ten = datetime(2025, 1, 13, 10).timestamp()
    assert trace.jobs == [
        TraceJob("8_1", ten - 3600, 30, 4, None, 1, 0, "gpu"),
        TraceJob("7", ten, 3600, 16, 93600, 2, 5, "main"),
    ]
    assert (trace.skipped, trace.cores_per_node) == ({Skip.STEP: 1, Skip.UNFINISHED: 1, Skip.NEVER_RAN: 1}, 8)


def test_sacct_raw_columns_short_counts_and_bars_in_names_are_understood(saved):
    text = 'JobName|JobIDRaw|Submit|ElapsedRaw|AllocCPUS|TimelimitRaw\n"a|b|5|1700000000|90|2K|30\n'
    assert read_trace(saved(text)).jobs == [TraceJob("5", 1700000000, 90, 2048, 1800, labels=('"a|b', "", ""))]


FORMS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "blank-lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "tabs": lambda text: text.replace("|", "\t") if "|" in text else text.replace(" ", "\t"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "comment": lambda text: "# from January\n" + text,
    "commas": lambda text: text.replace("|", ",").replace("main", '"main"'),
    "columns-reversed": lambda text: "\n".join("|".join(line.split("|")[::-1]) for line in text.splitlines()),
}


@pytest.mark.parametrize("text", [SWF, SACCT], ids=["swf", "sacct"])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_way_a_trace_was_saved_changes_nothing(saved, text, form):
    assert read_trace(saved(form(text))) == read_trace(saved(text))


BAD_TRACES = {
    "holds no jobs": "; MaxNodes: 4\n",
    r"only rows to skip \(1 with no run time\)": row(1, 0, 0),
    "line 1: 'Dear all,' has 2 of the 18 fields": "Dear all,\n",
    "line 6: .* has 10 of the 18 fields": SWF + "\n" + row(3, 9, 5)[:25],
    r"line 5: field 4 \(run time\), 'ten', is no number": SWF + row(3, 9, "ten"),
    r"line 5: field 2 \(submit time\), 'nan', is out of range": SWF + row(3, "nan", 5),
    "line 1: this is not lines of UTF-8 text": b"\x7fELF\0\0",
    "gzip data is cut": gzip.compress(SWF.encode())[:-12],
    "line 1: the header that names sacct's columns is missing": SACCT.partition("\n")[2],
    "line 1: the header lacks Submit": SACCT.replace("Submit", "Eligible"),
    "line 2: Submit, '13/01/2025T10:00:00', is no time": SACCT.replace("2025-01-13", "13/01/2025"),
    "line 2: Timelimit, 'soon', is no duration": SACCT.replace("1-02:00:00", "soon"),
    "line 7: it has 2 fields and the header 9": SACCT + "11|2025",
    "line 7: JobID, 'Total', is no job's number": SACCT + "Total||||6|36|||",
}


@pytest.mark.parametrize(("message", "content"), BAD_TRACES.items(), ids=range(len(BAD_TRACES)))
def test_file_that_is_no_trace_is_refused_with_the_line_and_the_cause(saved, message, content):
    with pytest.raises(InputError, match=message):
        read_trace(saved(content))


def test_trace_beyond_the_row_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(trace_module, "MAX_ROWS", 2)
    assert len(read_trace(saved(SWF)).jobs) == 2
    with pytest.raises(InputError, match="line 5: a trace may have 2 rows at most"):
        read_trace(saved(SWF + row(3, 9, 5)))


def test_long_trace_is_counted_before_it_is_read_and_comments_do_not_count(saved, monkeypatch):
    monkeypatch.setattr(trace_module, "MAX_ROWS", 3)
    monkeypatch.setattr(trace_module, "_COUNTED_FROM", 2)
    assert len(read_trace(saved(SWF + "\n \n ; a note\n" + row(3, 9, 5))).jobs) == 3
    with pytest.raises(InputError, match="line 4: a trace may have 3 rows at most"):
        read_trace(saved(SWF + row(3, 9, 5) + row(4, 9, 5)))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sacct-fox-2025.txt", "header that names sacct's columns is missing"),
        ("sacct-kabre-2024.txt.gz", "the header lacks JobID, Start and End"),
        ("sacct-meta-2020.txt", "68 job steps"),
    ],
)
def test_real_sacct_output_that_cannot_be_replayed_says_why(name, message):
    with pytest.raises(InputError, match=message):
        read_trace(outside_data("traces", name))


def test_power_model_takes_units(saved):
    assert read_power_model(str(saved("\ufeff" + POWER.replace("\n", "\r\n")))) == TAURUS


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("idle_watts", "idle_wats", "line 2: 'idle_wats' is unknown; did you mean idle_watts"),
        ("95 W", "-95", "line 2: idle_watts is '-95'"),
        ("95 W", "[1, 2]", "line 2: idle_watts holds several values"),
        ("95 W", "950", r"line 2: idle_watts \(950\) is above busy_watts"),
        ("9.75", "99", r"line 3: off_watts \(99\) is above idle_watts"),
        ("2m32s", "2:32", "line 6: boot_time is '2:32'; it may be hours or minutes"),
        ("stop_time: 6\n", "", "lacks stop_time"),
        ("stop_time", "boot_time", "line 7: boot_time is also on line 6"),
        ("101", "a: b", "line 5: mapping values are not allowed"),
        (POWER, "hello", "line 1: this is no power model"),
    ],
)
def test_power_model_that_makes_no_sense_is_refused_with_the_line(saved, old, new, message):
    with pytest.raises(InputError, match=message):
        read_power_model(str(saved(POWER.replace(old, new))))


def test_tabs_in_a_power_model_change_nothing(saved):
    assert read_power_model(str(saved(POWER.replace(": ", ":\t").replace("\n", "\t\n")))) == TAURUS
