import pytest
from hypothesis import given
from hypothesis import strategies as st

from clues_engine.model.units import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    {
        "0": 0, "90": 90, "010": 10, "0.5": 0.5, "30m": 1800, " 30 M ": 1800, "1h30m": 5400, "1h 30min": 5400,
        "1.5 hours": 5400, "2d": 172800, "1w": 604800, "01:30:00": 5400, "48:00:00": 172800, "1-12:00:00": 129600,
    }.items(),
)  # fmt: skip
def test_duration_is_read_in_its_usual_forms(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "m", "-5m", "1h30", "1,5h", "1e3", "5ms", "nan", "inf", "1:75:00", "9999999d"])
def test_what_is_no_duration_is_refused_with_a_remedy(text):
    with pytest.raises(ValueError, match="write a duration"):
        parse_duration(text)


def test_two_clock_fields_are_refused_with_both_readings():
    with pytest.raises(ValueError, match="1h30m or 1m30s"):
        parse_duration("1:30")


@pytest.mark.parametrize(("seconds", "text"), [(-1, "0s"), (59.6, "1m"), (5459, "1h30m"), (90000, "1d1h")])
def test_duration_is_printed_in_its_two_largest_units(seconds, text):
    assert format_duration(seconds) == text


@given(st.integers(0, 10**8))
def test_printed_duration_reads_back_nearly_whole(seconds):
    assert seconds * 0.95 <= parse_duration(format_duration(seconds)) <= seconds
