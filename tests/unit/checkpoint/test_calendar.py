"""Lending calendars, from the inventory's words to moments."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from clues_engine.checkpoint.calendar import window_at
from clues_engine.model.errors import InputError
from clues_engine.site.build import build_site

MADRID = ZoneInfo("Europe/Madrid")
NIGHTS = {"clues_lend": ["19:00-07:00", "Sat-Sun"], "clues_timezone": "Europe/Madrid"}


def lending(**settings):
    return build_site(["w1"], {"w1": NIGHTS | settings}).hosts[0].lending


def window(at, **settings):
    span = window_at(lending(**settings), datetime.fromisoformat(at).replace(tzinfo=MADRID).timestamp())
    return span and tuple(
        datetime.fromtimestamp(each, MADRID).isoformat(" ", "minutes") for each in (span.start, span.end)
    )


@pytest.mark.parametrize("at", ["2026-06-09 19:00", "2026-06-09 23:59:59", "2026-06-10 00:00", "2026-06-10 06:59:59"])
def test_night_is_one_window_over_midnight(at):
    assert window(at) == ("2026-06-09 19:00+02:00", "2026-06-10 07:00+02:00")


@pytest.mark.parametrize("at", ["2026-06-10 07:00", "2026-06-10 18:59:59"])
def test_working_day_is_not_lent(at):
    assert window(at) is None


def test_weekend_joins_its_nights_and_keeps_the_wall_clock_over_both_changes():
    assert window("2026-03-28 12:00") == ("2026-03-27 19:00+01:00", "2026-03-30 07:00+02:00")
    assert window("2026-10-26 00:30") == ("2026-10-23 19:00+02:00", "2026-10-26 07:00+01:00")


def test_hour_that_is_repeated_or_skipped_is_read_in_the_owners_favour():
    assert window("2026-10-25 00:00", clues_lend="20:00-02:30")[1] == "2026-10-25 02:30+02:00"
    assert window("2026-10-25 05:00", clues_lend="02:30-07:00")[0] == "2026-10-25 02:30+01:00"
    assert window("2026-03-29 00:00", clues_lend="20:00-02:30")[1] == "2026-03-29 01:30+01:00"


def test_windows_that_meet_in_a_repeated_hour_leave_no_gap():
    assert window("2026-10-25 00:00", clues_lend=["20:00-02:30", "02:30-07:00"])[1] == "2026-10-25 07:00+01:00"


def test_regional_holiday_is_lent_only_in_its_region():
    assert window("2026-10-09 12:00", clues_lend_holidays="es-vc") == (
        "2026-10-08 19:00+02:00",
        "2026-10-13 07:00+02:00",
    )
    assert window("2026-10-09 12:00", clues_lend_holidays="ES") is None


def test_window_runs_into_next_years_holidays():
    assert window("2026-12-31 20:00", clues_lend_holidays="ES")[1] == "2027-01-04 07:00+01:00"


def test_exception_beats_a_weekend_and_extra_dates_join_their_nights():
    assert window("2026-06-13 03:00", clues_lend_except="2026-06-13 09:00-14:00")[1] == "2026-06-13 09:00+02:00"
    assert window("2026-06-13 12:00", clues_lend_except=[date(2026, 6, 13)]) is None
    august = window("2026-08-05 12:00", clues_lend_also=["2026-08-03 .. 2026-08-13"])
    assert august == ("2026-07-31 19:00+02:00", "2026-08-14 07:00+02:00")


def test_host_that_is_always_lent_never_comes_near_an_end():
    for day in range(1, 15):
        assert window(f"2026-06-{day:02} 12:00", clues_lend="Mon-Sun")[1] > "2026-07-06"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (
            {
                "clues_lend_also": ["2026-12-01", "2026-12-24 .. 2026-12-31"],
                "clues_lend_except": "2026-12-28 09:00-12:00",
            },
            "'2026-12-24 .. 2026-12-31' in clues_lend_also overlaps '2026-12-28 09:00-12:00' in clues_lend_except",
        ),
        ({"clues_lend_also": "2026-12-31 .. 2026-12-24"}, "'2026-12-31 .. 2026-12-24' ends before it begins"),
        ({"clues_lend_except": "2026-02-30"}, "'2026-02-30' is no date"),
        ({"clues_lend_except": "24/12/2026"}, "write it like 2026-12-24"),
        ({"clues_lend": "Tue 12:00-12:20"}, "from Tue 12:00 would close before it opens"),
        ({"clues_lend_holidays": "Spain-XX"}, "not known"),
        ({"clues_lend_holidays": False}, "'NO' in quotes"),
        ({"clues_lend": None, "clues_lend_except": "2026-12-24"}, "without clues_lend"),
        ({"clues_hard_off": True}, "under a workstation's owner"),
        ({"clues_slurm_mode": "native"}, "clues_slurm_mode: drain"),
        ({"clues_link_speed": "100Mb"}, "1Gbit/s"),
    ],
)
def test_calendar_that_cannot_be_meant_is_refused_with_the_entry_named(settings, words):
    with pytest.raises(InputError, match=r"^w1: ") as refusal:
        lending(**settings)
    assert words in str(refusal.value)


@pytest.mark.parametrize("speed", ["100Mbit/s", "100 Mbps", "0.1Gbit", "12.5MB/s", 12.5])
def test_link_speed_is_read_in_bits_or_bytes(speed):
    assert build_site(["w1"], {"w1": {"clues_link_speed": speed}}).hosts[0].link_mb_s == 12.5
