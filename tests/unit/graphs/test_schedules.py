"""HEFT, CPOP, the Array Method and the dispatcher."""

from random import Random

import pytest

from clues_engine.model.watts import PowerModel
from clues_engine.placement.graphs.array import array
from clues_engine.placement.graphs.dispatch import Dispatcher
from clues_engine.placement.graphs.graph import Task, graph_of
from clues_engine.placement.graphs.lists import by_rank, cpop, heft, upward_ranks
from clues_engine.placement.graphs.measures import energy, traits
from clues_engine.placement.graphs.problem import Link, Machine, Problem
from clues_engine.placement.graphs.timeline import Timeline

WATTS = PowerModel(
    busy_watts=200, idle_watts=100, off_watts=10, boot_watts=110, stop_watts=10, boot_time_s=30, stop_time_s=0
)


def task(name, time_s=10, cpus=1, **needs):
    return Task(id=name, time_s=time_s, cpus=cpus, needs=needs)


def problem(tasks, machines, copies=1):
    return Problem([graph_of("g", tasks)] * copies, machines, Link(10, 0), Link(1, 0.5))


def alike(count, **options):
    return [Machine(name=f"h{number}", power=WATTS, **options) for number in range(count)]


def drawn(seed):
    chance, tasks = Random(seed), []
    for number in range(chance.randint(1, 25)):
        needs = {each.id: chance.choice((0, 5, 40)) for each in tasks if chance.random() < 0.15}
        tasks.append(
            task(f"t{number}", chance.choice((0, 1, 0.1, chance.uniform(1, 30))), chance.randint(1, 3), **needs)
        )
    machines = [
        Machine(
            name=f"h{number}",
            cluster=chance.choice("ab"),
            cpus=chance.randint(1, 4) if number else 3,
            speed=chance.choice((0.7, 1, 2)),
            sleeps=bool(number % 2),
            free_at_s=chance.choice((0, 0, 7)),
        )
        for number in range(chance.randint(1, 5))
    ]
    return problem(chance.sample(tasks, len(tasks)), machines, chance.randint(1, 3))


def check_valid(posed, schedule):
    hosts, starts, ends = schedule
    for number, host in enumerate(hosts):
        machine = posed.machines[host]
        assert ends[number] - starts[number] == pytest.approx(posed.tasks[number].time_s / machine.speed)
        assert starts[number] >= machine.free_at_s and posed.tasks[number].cpus <= machine.cpus
        for edge in posed.parents[number]:
            assert starts[number] >= ends[edge.task] + posed.transfer_s(edge, hosts[edge.task], host)
        beside = (n for n, on in enumerate(hosts) if on == host and starts[n] <= starts[number] < ends[n])
        assert sum(posed.tasks[each].cpus for each in beside) <= machine.cpus


@pytest.mark.parametrize("seed", range(20))
def test_schedules_are_valid_and_the_array_method_is_never_worse_than_heft(seed):
    posed = drawn(seed)
    first, fast, thrifty = heft(posed), array(posed, effort=0.005), array(posed, for_energy=True, effort=0.005)
    for schedule in (first, cpop(posed), fast, thrifty):
        check_valid(posed, schedule)
    assert max(fast.makespan_s, thrifty.makespan_s) <= first.makespan_s
    assert sum(energy(posed, thrifty)) <= sum(energy(posed, first))


@pytest.mark.parametrize("seed", range(20))
def test_heft_misses_no_gap_that_a_look_at_each_host_would_find(seed):
    posed = drawn(seed)
    (hosts, starts, ends), lines = heft(posed), list(map(Timeline, posed.machines))
    for number in by_rank(upward_ranks(posed, posed.mean_s)):
        cpus, possible = posed.tasks[number].cpus, []
        for host, length_s in enumerate(posed.durations(number)):
            arrivals = (ends[e.task] + posed.transfer_s(e, hosts[e.task], host) for e in posed.parents[number])
            if cpus <= posed.machines[host].cpus:
                possible.append(lines[host].earliest(max(arrivals, default=0), length_s, cpus) + length_s)
        assert ends[number] == min(possible)
        lines[hosts[number]].book(starts[number], ends[number], cpus)


def test_same_seed_gives_the_same_schedule():
    assert array(drawn(3), seed=5, effort=0.01) == array(drawn(3), seed=5, effort=0.01)


def test_graph_that_sends_much_is_kept_within_a_cluster():
    tasks = [task("a", 1), task("b", 1), task("c", 1, a=30, b=30)]
    posed = problem(tasks, [Machine(name=name, cluster=name[0]) for name in ("x1", "y1", "x2", "y2")], copies=2)
    assert (heft(posed).makespan_s, array(posed, effort=0).makespan_s) == (32.5, 5)


def test_energy_counts_cpus_in_use_time_awake_and_a_boot():
    posed = problem([task("a"), task("b", 10, 2, a=0)], alike(1, cpus=4, sleeps=True, boots=True))
    assert energy(posed, heft(posed)) == (100 * 30 / 4, 90 * 20, 100 * 30)


def test_for_energy_only_as_many_hosts_boot_as_the_deadline_needs():
    posed = problem([task(f"t{number}") for number in range(8)], alike(8, sleeps=True, boots=True))
    used = [len(set(array(posed, for_energy=True, deadline_s=s, effort=0.01).hosts)) for s in (10, 40, 80)]
    assert used == [8, 2, 1]


def test_characteristics_of_a_diamond():
    diamond = [task("a"), task("b", 30, a=1), task("c", 5, 2, a=1), task("d", b=1, c=1)]
    assert traits(problem(diamond, alike(1, cpus=2))) == [(4, 4, 3, pytest.approx(4 / 6), 50, 60)]


def dispatcher(tasks, machines):
    posed = problem(tasks, machines)
    return Dispatcher(posed, heft(posed))


def test_task_goes_back_to_where_it_failed_only_when_it_has_failed_everywhere():
    plan, hosts = dispatcher([task("a")], alike(2)), []
    for _ in range(3):
        plan.add(0)
        hosts += [host for _, host in plan.starts(0, (), 9)]
        plan.ended(0, failed=True)
    assert hosts == [0, 1, 0]


def test_tasks_of_a_shunned_host_go_to_one_that_is_awake_or_else_wait():
    plan = dispatcher([task("a")], alike(3))
    plan.add(0)
    for host, until in enumerate((60, 5, 5)):
        plan.shun(host, until)
    assert (list(plan.starts(0, {1}, 9)), list(plan.starts(6, {1}, 9))) == ([], [(0, 2)])


def test_host_that_is_done_early_takes_a_task_from_one_that_is_late():
    plan = dispatcher([task("a"), task("b"), task("c")], alike(2))
    for number in range(3):
        plan.add(number)
    assert list(plan.starts(0, (), 9)) == [(0, 0), (1, 1)]
    plan.ended(1, failed=False)
    assert list(plan.starts(1, (), 9)) == [(2, 1)]


def test_host_falls_due_with_the_progress_and_not_with_the_clock():
    plan = dispatcher([task("a", 500), task("b", 900, a=0), task("c", 900, a=0)], alike(2))
    plan.add(0)
    list(plan.starts(1000, (), 9))
    assert [plan.next_needs(now, {1, 2})[1] for now in (1000, 1400, 9000)] == [500, 100, 0]
