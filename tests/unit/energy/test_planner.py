"""Planning a queue for the least energy."""

from random import Random

import pytest
from msgspec.structs import replace

from clues_engine.model.energy import EnergySettings, NodeClass, Profile, Steps
from clues_engine.model.watts import TAURUS
from clues_engine.placement.energy import annealing
from clues_engine.placement.energy.gears import fit_cpu_bound, gears
from clues_engine.placement.energy.planner import advise
from clues_engine.placement.energy.problem import Problem, Room, Task
from tests.support import slow
from tests.unit.energy.exact import least_joules, small_problem

WATTS = ((2300, 171), (2100, 160.5), (1900, 151.3), (1700, 143), (1500, 135.4), (1300, 128.9), (1200, 125.9))
OLD = NodeClass(name="old", nodes=2, power=replace(TAURUS, busy_watts=171), frequencies=WATTS)
HOT = NodeClass(name="hot", nodes=2, speed=1.02, power=replace(TAURUS, busy_watts=400))
MEMORY_BOUND = Profile(cpu_bound=0.1)


def task(name, length_s=36000, **fields):
    return Task(id=str(name), length_s=length_s, **{"nodes": 1} | fields)


def advised(tasks, kinds=(OLD, HOT), steps=None, **settings):
    rooms = tuple(each if isinstance(each, Room) else Room(kind=each) for each in kinds)
    return advise(Problem(rooms=rooms, tasks=tuple(tasks), settings=EnergySettings(**settings), steps=steps or Steps()))


def seats(advice):
    return {each.task.id: (each.seats[0].kind, each.seats[0].mhz) for each in advice.schedule.placements}


@pytest.fixture
def briefly(monkeypatch):
    monkeypatch.setattr(annealing, "_EFFORT", 3000)


@pytest.mark.parametrize("seed", [*range(100, 103), *(pytest.param(each, marks=slow) for each in range(103, 200))])
def test_energy_is_within_two_percent_of_the_least_possible(seed):
    problem = small_problem(Random(seed), 4 + seed % 3)
    advice = advise(problem)
    least = least_joules(problem, advice.reference.turnaround_s * (1 + problem.settings.slowdown_limit))
    assert least * (1 - 1e-9) <= advice.schedule.joules <= 1.02 * least


def test_cpu_boundedness_is_fitted_from_runs():
    nas_ep = zip((mhz for mhz, _ in WATTS), (31.7, 35.0, 38.9, 43.6, 48.1, 57.3, 62.7), strict=True)
    assert fit_cpu_bound(list(nas_ep)) == 1
    assert fit_cpu_bound([(2000, 100), (1000, 130), (1000, 130)]) == pytest.approx(0.3)
    assert fit_cpu_bound([(2000, 100), (1000, 95)]) == 0


def test_slowdown_is_against_full_speed_and_never_compounds():
    # Each step down costs this job under 5% of the last, and the second is over 5% of the first.
    assert [gear.mhz for gear in gears(OLD, Profile(cpu_bound=0.3), 0.05)] == [None, 2100]


@pytest.mark.usefixtures("briefly")
class TestDecisions:
    def test_job_goes_to_the_thriftier_node_as_far_as_the_limit_allows(self):
        assert seats(advised([task("a")])) == {"a": ("old", None)}
        assert seats(advised([task("a")], slowdown_limit=0.01)) == {"a": ("hot", None)}

    def test_only_a_job_that_is_known_to_gain_and_has_its_nodes_alone_runs_slower(self):
        tasks = [task("memory", profile=MEMORY_BOUND), task("cpu", profile=Profile(cpu_bound=1)), task("unknown")]
        tasks.append(task("sharing", profile=MEMORY_BOUND, is_exclusive=False, cpus=1))
        found = seats(advised(tasks, [replace(OLD, nodes=4)]))
        assert {name: mhz for name, (_, mhz) in found.items() if mhz} == {"memory": 1700}

    def test_short_job_takes_an_awake_node_rather_than_boot_a_thriftier_one(self):
        rooms = [Room(kind=OLD, asleep=2), HOT]
        assert seats(advised([task("a", 60)], rooms, slowdown_limit=9))["a"][0] == "hot"
        assert seats(advised([task("a")], rooms, slowdown_limit=9))["a"][0] == "old"

    def test_deadline_comes_before_energy_and_one_that_cannot_be_met_is_told(self):
        assert seats(advised([task("a", deadline=35500)])) == {"a": ("hot", None)}
        assert advised([task("a", deadline=10), task("b")]).schedule.late == ("a",)

    def test_each_step_can_be_switched_off(self):
        tasks, one = [task("long", profile=MEMORY_BOUND), task("short", 600)], [replace(OLD, nodes=1)]
        assert list(seats(advised(tasks, one))) == ["short", "long"]
        assert list(seats(advised(tasks, one, Steps(order=False)))) == ["long", "short"]
        assert seats(advised(tasks, one, Steps(frequency=False)))["long"] == ("old", None)
        assert seats(advised(tasks[1:], steps=Steps(mapping=False))) == {"short": ("hot", None)}

    def test_no_job_passes_one_of_a_higher_tier_or_one_that_has_waited_too_long(self):
        one = [replace(OLD, nodes=1)]
        assert list(seats(advised([task("first", tier=1), task("short", 60)], one))) == ["first", "short"]
        assert list(seats(advised([task("old", submit_at=-90000), task("short", 60)], one))) == ["old", "short"]

    def test_job_keeps_to_its_classes_spans_them_only_if_it_must_and_is_told_of_if_it_fits_nowhere(self):
        advice = advised([task("a", classes=frozenset({"hot"})), task("wide", nodes=3), task("too wide", nodes=5)])
        found = {each.task.id: [(seat.kind, seat.cpus) for seat in each.seats] for each in advice.schedule.placements}
        assert (found, advice.unplaceable) == ({"a": [("hot", 1)], "wide": [("hot", 2), ("old", 1)]}, ("too wide",))


@pytest.mark.usefixtures("briefly")
@pytest.mark.parametrize(("seed", "count"), [(0, 12), (1, 40), (2, 600)])
def test_schedule_overbooks_neither_nodes_nor_the_power_cap_and_keeps_the_limit(seed, count):
    chance, cap = Random(seed), 4 * 101 + 400
    tasks = [
        task(
            number,
            chance.uniform(60, 9000),
            nodes=chance.choice([1, 1, 2]),
            profile=chance.choice([MEMORY_BOUND, Profile()]),
        )
        for number in range(count)
    ]
    advice = advised(tasks, power_cap=cap)
    placed = advice.schedule.placements
    assert len(placed) == count and advice.slowdown <= 0.05 + 1e-6 and advice.schedule.joules < advice.reference.joules
    for moment in (each.start + 1e-6 for each in placed):
        now = [seat for each in placed if each.start <= moment < each.end for seat in each.seats]
        watts = [
            (400 if seat.kind == "hot" else dict(WATTS)[seat.mhz or 2300]) for seat in now for _ in range(seat.cpus)
        ]
        assert sum(watts) + 95 * (4 - len(watts)) <= cap
        assert max(sum(seat.cpus for seat in now if seat.kind == name) for name in ("old", "hot")) <= 2
