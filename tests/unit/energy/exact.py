"""The least energy of a small queue, by trying every order, set of nodes and frequency. It shares no code with ours."""

from itertools import combinations
from math import inf

from clues_engine.model.energy import EnergySettings, NodeClass, Profile
from clues_engine.model.watts import PowerModel
from clues_engine.placement.energy.problem import Problem, Room, Task


def small_problem(chance, tasks=5):
    rooms = []
    for number, nodes in enumerate(chance.choice([(1, 2), (2, 2), (1, 1, 1), (2, 1)])):
        idle, span = chance.uniform(40, 100), chance.uniform(30, 160)
        watts = {"busy": idle + span, "idle": idle, "off": idle / 10, "boot": idle * 1.3, "stop": idle}
        power = PowerModel(**{f"{state}_watts": each for state, each in watts.items()}, boot_time_s=150, stop_time_s=6)
        steps = tuple((mhz, idle + span * (mhz / 2400) ** 1.5) for mhz in (2400, 2000, 1600))
        speed, idle_time_s = chance.uniform(0.6, 1.2), chance.choice([0, 600, 1800])
        kind = NodeClass(
            name=f"k{number}", nodes=nodes, speed=speed, power=power, frequencies=steps, idle_time_s=idle_time_s
        )
        rooms.append(Room(kind=kind, asleep=chance.randint(0, nodes)))
    widest = max(room.kind.nodes for room in rooms)
    queue = tuple(
        Task(
            id=str(number),
            length_s=chance.uniform(200, 6000),
            nodes=chance.choice([1, 1, widest]),
            profile=Profile(cpu_bound=chance.choice([None, 0.05, 0.2, 0.9])),
        )
        for number in range(tasks)
    )
    settings = EnergySettings(slowdown_limit=chance.choice([0.05, 0.1, 0.3]))
    return Problem(rooms=tuple(rooms), tasks=queue, settings=settings)


def runs_of(task, kind, limit):
    (top, _), bound = kind.frequencies[0], task.profile.cpu_bound
    for mhz, watts in kind.frequencies if bound is not None else kind.frequencies[:1]:
        if (slowdown := (bound or 0) * (top / mhz - 1)) <= limit + 1e-9:
            yield task.length_s / kind.speed * (1 + slowdown), watts - kind.power.off_watts


def least_joules(problem, most_turnaround_s):
    kinds, limit, best = [room.kind for room in problem.rooms], problem.settings.slowdown_limit, inf

    def tail(kind):
        return kind.idle_time_s * (kind.power.idle_watts - kind.power.off_watts)

    def waste(kind, node, start):
        free_at, is_asleep = node
        if is_asleep or start - free_at > kind.idle_time_s + kind.power.boot_time_s:
            return kind.power.cycle_joules() + tail(kind)
        return (start - free_at) * (kind.power.idle_watts - kind.power.off_watts)

    runs = {
        t: [list(runs_of(t, kind, limit)) if t.nodes <= kind.nodes else [] for kind in kinds] for t in problem.tasks
    }
    cheapest = {task: task.nodes * min(s * w for each in runs[task] for s, w in each) for task in problem.tasks}
    shortest = {task: min(s for each in runs[task] for s, _ in each) for task in problem.tasks}

    def search(left, nodes, joules, turnaround_s, last_start):
        nonlocal best
        if joules + sum(map(cheapest.get, left)) >= best:
            return
        if turnaround_s + sum(last_start + shortest[task] for task in left) > most_turnaround_s * (1 + 1e-9):
            return
        if not left:
            best = joules
        for task in left:
            for place, kind in enumerate(kinds):
                for chosen in set(combinations(nodes[place], task.nodes)):
                    # Every schedule is met once with its tasks in order of their starts.
                    if (start := max(free_at for free_at, _ in chosen)) < last_start:
                        continue
                    rest, wasted = list(nodes[place]), sum(waste(kind, node, start) for node in chosen)
                    for node in chosen:
                        rest.remove(node)
                    for seconds, watts in runs[task][place]:
                        end, after = start + seconds, list(nodes)
                        after[place] = sorted(rest + [(end, False)] * task.nodes)
                        search(
                            left - {task},
                            after,
                            joules + wasted + task.nodes * seconds * watts,
                            turnaround_s + end,
                            start,
                        )

    nodes = [
        [(0, False)] * (r.kind.nodes - r.asleep) + [(r.kind.power.boot_time_s, True)] * r.asleep for r in problem.rooms
    ]
    search(frozenset(problem.tasks), nodes, sum((r.kind.nodes - r.asleep) * tail(r.kind) for r in problem.rooms), 0, 0)
    return best
