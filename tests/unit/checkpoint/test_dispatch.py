"""Planning again, against a simulated store that is not as the site's figures have it."""

import random

import pytest

from clues_engine.checkpoint.dispatch import NO_TIME, STALLED, Dispatcher
from clues_engine.checkpoint.planner import bound
from clues_engine.checkpoint.problem import Bandwidth, Image

BELIEVED = Bandwidth(aggregate_mb_s=(100, 190, 270, 260))
DEADLINE_S, TICK_S = 200, 0.5


def images(count=50):
    chance = random.Random(count)
    return [
        Image(id=str(n), size_mb=chance.randint(200, 4000), unsaved_cpu_s=chance.randint(100, 9000))
        for n in range(count)
    ]


def run(jobs, real, is_quiet=lambda name, sent_mb, now: False, until=lambda _: DEADLINE_S):
    dispatcher, sent, saved = Dispatcher(BELIEVED, 0.1), {}, {}
    by_id = {each.id: each for each in jobs}
    for each in jobs:
        dispatcher.add(each, until(each))
    for now in (tick * TICK_S for tick in range(int(2 * DEADLINE_S / TICK_S))):
        start, cancel = dispatcher.decide(now)
        sent = {name: mb for name, mb in sent.items() if name not in cancel} | dict.fromkeys(start, 0)
        writers = [by_id[name] for name in sent if not is_quiet(name, sent[name], now)]
        for image, mb_s in zip(writers, real.rates(writers) if writers else (), strict=True):
            sent[image.id] = min(image.size_mb, sent[image.id] + mb_s * TICK_S)
            dispatcher.progress(image.id, sent[image.id], image.size_mb, now + TICK_S)
        for name in [name for name, mb in sent.items() if mb == by_id[name].size_mb or now >= until(by_id[name])]:
            if sent.pop(name) == by_id[name].size_mb and now + TICK_S <= until(by_id[name]):
                saved[name] = by_id[name].unsaved_cpu_s
            dispatcher.remove(name)
    assert dispatcher.is_over()
    return saved, dispatcher


@pytest.mark.parametrize("speed", [0.3, 1, 2])
def test_it_saves_nearly_all_that_the_real_store_allows_whatever_was_believed(speed):
    real = BELIEVED.scaled(speed)
    saved, dispatcher = run(images(80), real)
    assert sum(saved.values()) > 0.9 * bound(images(80), real, DEADLINE_S)
    assert NO_TIME in dispatcher.given_up.values()


def test_hung_transfer_is_given_up_and_holds_up_no_other():
    jobs = images(12)
    saved, dispatcher = run(jobs, BELIEVED, lambda name, sent_mb, _: name == "0" and sent_mb > 0)
    assert dispatcher.given_up == {"0": STALLED} and len(saved) == 11


def test_application_that_takes_minutes_over_its_checkpoint_is_waited_for_and_holds_up_no_other():
    jobs = [Image(id=str(n), size_mb=100, unsaved_cpu_s=9000 - n) for n in range(8)]
    saved, _ = run(jobs, BELIEVED, lambda name, _, now: name < "6" and now < 150)
    assert len(saved) == 8 and sorted(list(saved)[:2]) == ["6", "7"]


def test_hosts_with_a_later_deadline_use_the_time_after_the_first():
    jobs = images(16)
    saved, _ = run(jobs, BELIEVED, until=lambda each: 90 if int(each.id) < 6 else 300)
    assert len(saved) == 16
