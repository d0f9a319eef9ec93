"""The forecast policy by itself, on made-up pools whose right answer is known."""

import gzip
import random
from pathlib import Path

import msgspec
import numpy as np
import pytest

from clues_engine.model.watts import TAURUS
from clues_engine.power.forecast import Forecast
from clues_engine.power.forecast.bands import bands_for
from clues_engine.power.forecast.endings import Endings
from clues_engine.power.forecast.lessons import PAGE_ROWS
from clues_engine.power.forecast.levels import Levels
from clues_engine.power.forecast.price import Price
from clues_engine.power.forecast.storage import Watch, changed_pages, read_pages
from clues_engine.power.forecast.worth import best_spares
from clues_engine.power.policy import PoolLoad
from tests.builders import HOUR, MINUTE, NOW

SIZE, WIDTH = 16, 4


def hourly(policy, hours, start=NOW, between=lambda policy: policy):
    """Every hour a ten-minute job of four nodes, and another a minute after its end. Returns each minute's advice."""
    advice, awake = [], 0
    for minute in range(hours * 60):
        now, of_hour, policy = start + minute * MINUTE, minute % 60, between(policy)
        used = WIDTH if of_hour < 10 or 11 <= of_hour < 21 else 0
        if of_hour in (10, 21):
            policy.job_ended(now, "job", 0)
            awake += WIDTH
        if of_hour in (0, 11):
            policy.job_submitted(now, WIDTH)
            policy.job_placed(now, "job", WIDTH, WIDTH, None)
            policy.job_delayed(now, 0 if awake >= WIDTH else TAURUS.boot_time_s)
            awake = max(0, awake - WIDTH)
        advice.append(policy.advise(now, PoolLoad(size=SIZE, used=used, idle_awake=awake)))
        awake = max(advice[-1].spare_nodes, awake if advice[-1].idle_time_s else 0)
    return advice


def test_it_starts_as_a_half_hour_timeout():
    first = hourly(Forecast(SIZE, 30, TAURUS), 1)[0]
    assert (first.spare_nodes, first.idle_time_s) == (0, pytest.approx(30 * MINUTE, rel=0.1))


def test_it_learns_to_keep_nodes_for_the_job_that_follows_and_to_sleep_them_after_the_last():
    last_hour = hourly(Forecast(SIZE, 80, TAURUS), 120)[-60:]
    assert last_hour[10].spare_nodes == WIDTH
    assert {(each.spare_nodes, each.idle_time_s) for each in last_hour[25:40]} == {(0, 0)}


@pytest.mark.parametrize(("joules_per_job", "awake", "spares"), [(1e6, 0, 2), (1e5, 0, 0), (1e5, 2, 2), (1e3, 2, 0)])
def test_waking_a_spare_takes_a_higher_price_than_keeping_one(joules_per_job, awake, spares):
    likely, never = [0.05, 0.1, 0.2, 0.05, 0.15, 0.3], [0] * 6
    load = PoolLoad(size=4, used=0, idle_awake=awake)
    assert best_spares([likely, likely, never, never], joules_per_job, load, bands_for(4), TAURUS) == spares


def test_spares_are_not_kept_for_a_job_that_would_have_to_wait_for_more_nodes():
    used, never = [0, 0, 0, 0.9, 0.9, 0.9], [0] * 6
    load = PoolLoad(size=4, used=0, idle_awake=2)
    assert best_spares([used, used, never, never], 1e3, load, bands_for(4), TAURUS) == 2
    seldom = [0, 0, 0, 0.3, 0.3, 0.3]
    assert best_spares([seldom, seldom, never, never], 1e3, load, bands_for(4), TAURUS) == 2
    assert best_spares([seldom] * 4, 1e3, load, bands_for(4), TAURUS) == 0


def test_it_learns_to_wake_nodes_for_the_queues_head_just_before_the_job_in_its_way_ends():
    policy, chance, now = Forecast(SIZE, 30, TAURUS), random.Random(1), NOW
    for _ in range(150):
        # The limit names the kind of job, and says nothing about how long it runs.
        limit_s, run_s = chance.choice([(20 * HOUR, 50 * MINUTE), (21 * HOUR, 2 * HOUR), (22 * HOUR, 3 * HOUR)])
        policy.job_submitted(now, 8)
        policy.job_placed(now, "first", 8, 8, limit_s)
        policy.job_submitted(now, 12)
        end_at, awake, spares_by_time_left = now + run_s, 0, {}
        while now < end_at:
            advice = policy.advise(now, PoolLoad(size=SIZE, used=8, idle_awake=awake, queued=1, head_nodes=12))
            awake = spares_by_time_left[end_at - now] = advice.spare_nodes
            now = min(end_at, advice.review_at)
        policy.job_ended(now, "first", 0)
        policy.job_placed(now, "head", 12, 12, None)
        policy.advise(now, PoolLoad(size=SIZE, used=12, idle_awake=0))
        now += chance.uniform(10 * MINUTE, HOUR)
        policy.job_ended(now, "head", 0)
    woken_s = max(left_s for left_s, spares in spares_by_time_left.items() if spares >= 4)
    assert TAURUS.boot_time_s <= woken_s <= 4 * TAURUS.boot_time_s


def test_guessed_ends_go_with_their_job_and_stay_few():
    endings = Endings()
    for job in range(3000):
        endings.place(NOW, str(job), 1, HOUR + job)
    endings.place(NOW + 1, "2999", 2, HOUR)  # requeued
    assert len(endings.guesses) == len(endings.watched) < 1000
    for job in range(3000):
        endings.end(NOW + MINUTE, str(job))
    assert not endings.guesses and not endings.watched
    for job in range(3000):
        endings.place(NOW, "job", job, None)
        endings.end(NOW + MINUTE, "job")
    assert len(endings.runs_s) < 2000


def test_levels_that_jobs_reached_count_for_the_band_that_now_stands_there():
    levels, lows = Levels(), bands_for(8).lows
    levels.note(NOW, 5)
    assert levels.by_band(NOW, PoolLoad(size=8, used=0, idle_awake=0), lows).tolist() == [0, 0, 0, 0, 1, 0]
    assert levels.by_band(NOW, PoolLoad(size=8, used=4, idle_awake=0), lows[:4]).tolist() == [1, 0, 0, 0]
    assert levels.by_band(NOW + 24 * HOUR, PoolLoad(size=8, used=4, idle_awake=0), lows[:4]).sum() < 0.01


def test_stopping_and_restoring_it_at_every_pass_changes_no_decision():
    pages = {}

    def through_the_store(policy):
        pages.update(changed_pages(policy.memory, policy.lessons, Watch()))
        return Forecast(SIZE, 30, TAURUS, *read_pages(pages)[:2])

    straight = hourly(Forecast(SIZE, 30, TAURUS), 16)
    assert hourly(Forecast(SIZE, 30, TAURUS), 16, between=through_the_store) == straight
    assert straight[-1].idle_time_s == 0, "it never got as far as forecasting"
    assert msgspec.msgpack.decode(pages[-1])["format"] == 2


def test_what_was_learned_in_format_1_is_kept_and_stored_anew():
    sample = msgspec.msgpack.decode(gzip.decompress(Path(__file__).with_name("forecast-1.msgpack.gz").read_bytes()))
    memory, lessons, watch = read_pages(sample["pages"])
    assert lessons.written == sample["lessons"] > PAGE_ROWS
    inputs, outcomes = lessons.batch(0, 0)
    assert outcomes.tolist() == sample["outcomes"]
    assert memory.network.forecast(inputs) == pytest.approx(np.array(sample["forecast"]), rel=1e-4)
    pages = sample["pages"] | changed_pages(memory, lessons, watch)
    policy = Forecast(SIZE, 80, TAURUS, *read_pages(pages)[:2])
    assert policy.lessons.rows.tobytes() == lessons.rows.tobytes()
    assert hourly(policy, 1, NOW + 40 * HOUR)[10].spare_nodes == WIDTH
    assert hourly(policy, 20, NOW + 41 * HOUR)[-50].spare_nodes == WIDTH


@pytest.mark.parametrize("damage", [b"", b"\x80\x04junk", b"\x81\xa6format\x63"])
def test_pages_that_make_no_sense_are_learned_anew(damage):
    assert read_pages({-1: damage})[:2] == (None, None)


def test_it_returns_to_a_timeout_when_it_forecasts_badly_and_recovers():
    policy = Forecast(SIZE, 30, TAURUS)
    hourly(policy, 20)
    assert policy.is_trusted()
    policy.memory.network.average[:] = policy.memory.network.weights[:] = abs(policy.memory.network.weights)
    assert hourly(policy, 3, NOW + 20 * HOUR)[-1].idle_time_s > 0
    hourly(policy, 200, NOW + 23 * HOUR)
    assert policy.is_trusted()


def test_pool_that_grows_keeps_what_it_has_learned():
    policy = Forecast(SIZE, 30, TAURUS)
    hourly(policy, 20)
    grown = Forecast(200, 30, TAURUS, policy.memory, policy.lessons)
    assert grown.is_trusted()
    assert grown.advise(NOW + 21 * HOUR, PoolLoad(size=200, used=0, idle_awake=200)).spare_nodes < 200


def test_clock_that_is_set_back_does_not_freeze_its_advice():
    policy = Forecast(SIZE, 30, TAURUS)
    hourly(policy, 20)
    assert hourly(policy, 2, NOW - 999 * HOUR)[-1].review_at < NOW


@pytest.mark.parametrize("first_guess", [0.2, 5])
def test_price_steers_the_mean_delay_to_the_budget_from_a_wrong_first_guess(first_guess):
    price, chance = Price(), random.Random(1)
    for _ in range(10_000):
        delayed = chance.random() < 0.2 / (first_guess * price.correction()) ** 0.5
        price.note_delay(150 * delayed, 30, 150)
    assert 0.8 * 30 < price.delay_s / price.delays < 1.1 * 30


def test_burst_of_delays_is_made_good_within_a_few_thousand_jobs():
    price, chance = Price(), random.Random(1)
    for job in range(3000):
        delayed = 1500 <= job < 1700 or chance.random() < 0.2 / price.correction() ** 0.5
        price.note_delay(150 * delayed, 30, 150)
    assert 0.8 * 30 < price.delay_s / price.delays < 1.1 * 30
