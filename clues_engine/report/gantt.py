"""A schedule of task graphs: as JSON, in words, and as a Gantt chart."""

from collections.abc import Iterator
from html import escape
from itertools import cycle
from math import ceil
from string import ascii_letters
from typing import Any

from clues_engine.model.text import count, printable
from clues_engine.model.units import JOULES_PER_KWH, format_duration
from clues_engine.placement.graphs.measures import energy, resting_watts, traits
from clues_engine.placement.graphs.problem import Problem, Schedule

_DIGITS = 6
_COLUMNS = 72
_COLOURS = ("#8ecae6", "#ffb703", "#95d5b2", "#f4a6a6", "#cdb4db", "#d9d9a3")
_LEFT, _WIDTH, _ROW, _CHARACTER = 130, 840, 20, 7  # pixels


def document(problem: Problem, schedule: Schedule, algorithm: str) -> dict[str, Any]:
    added = energy(problem, schedule)
    resting_j = schedule.makespan_s * sum(map(resting_watts, problem.machines))
    joules = added._asdict() | {"added_j": sum(added), "total_j": sum(added) + resting_j}
    tasks: list[dict[str, Any]] = [
        {
            "id": problem.tasks[task].id,
            "graph": problem.graph_of[task],
            "host": problem.machines[schedule.hosts[task]].name,
            "cpus": problem.tasks[task].cpus,
            "start_s": round(schedule.starts[task], _DIGITS),
            "end_s": round(schedule.ends[task], _DIGITS),
        }
        for task in schedule.order()
    ]
    ends = {each["graph"]: each["end_s"] for each in sorted(tasks, key=lambda each: each["end_s"])}
    return {
        "algorithm": algorithm,
        "makespan_s": round(schedule.makespan_s, _DIGITS),
        "energy": {name: round(value, 3) for name, value in joules.items()},
        "graphs": [
            {"file": graph.name, "end_s": ends[number]} | {k: round(v, _DIGITS) for k, v in row._asdict().items()}
            for number, (graph, row) in enumerate(zip(problem.graphs, traits(problem), strict=True))
        ],
        "tasks": tasks,
    }


def seconds(value: float) -> str:
    return f"{value:.2f}".rstrip("0").rstrip(".")


def _time(value: float) -> str:
    return f"{seconds(value)} s" + (f" ({format_duration(value)})" if value >= 120 else "")


def _watt_hours(joules: float) -> str:
    return f"{joules / JOULES_PER_KWH:,.2f} kWh" if joules >= JOULES_PER_KWH else f"{joules / 3600:.2f} Wh"


def summary(plan: dict[str, Any]) -> Iterator[str]:
    for each in plan["graphs"]:
        shape = f"{count(each['tasks'], 'task')} in {count(each['layers'], 'layer')}, density {each['density']:.2f}"
        yield f"{each['file']}: {shape}, critical path {_time(each['critical_path_s'])}"
    hosts = count(len({each["host"] for each in plan["tasks"]}), "host")
    yield f"Makespan: {_time(plan['makespan_s'])} on {hosts}, by {plan['algorithm']}"
    joules = {name.removesuffix("_j"): _watt_hours(value) for name, value in plan["energy"].items()}
    parts = ", ".join(f"{name} {joules[name]}" for name in ("busy", "idle", "boot"))
    yield f"Energy: it adds {joules['added']} ({parts}); all hosts draw {joules['total']} meanwhile"


def _rows(plan: dict[str, Any]) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """A host has as many rows as it runs tasks at once, and its name on the first."""
    hosts: dict[str, list[list[dict[str, Any]]]] = {}
    for task in (each for each in plan["tasks"] if each["end_s"] > each["start_s"]):
        rows = hosts.setdefault(task["host"], [])
        if (row := next((each for each in rows if each[-1]["end_s"] <= task["start_s"]), None)) is None:
            rows.append(row := [])
        row.append(task)
    for host in sorted(hosts, key=lambda name: (name.rstrip("0123456789"), len(name), name)):
        yield from (("" if number else host, row) for number, row in enumerate(hosts[host]))


def marks(plan: dict[str, Any]) -> dict[tuple[int, str], str]:
    """A letter for each task, which ties the table to the chart."""
    return {(each["graph"], each["id"]): mark for each, mark in zip(plan["tasks"], cycle(ascii_letters))}


def text_chart(plan: dict[str, Any]) -> Iterator[str]:
    """A column shows the task that runs in the middle of its time."""
    rows, letters = list(_rows(plan)), marks(plan)
    margin = max((len(host) for host, _ in rows), default=0)
    for host, tasks in rows:
        cells = ["."] * _COLUMNS
        for task in tasks:
            first, last = (ceil(task[key] / plan["makespan_s"] * _COLUMNS - 0.5) for key in ("start_s", "end_s"))
            cells[first:last] = letters[task["graph"], task["id"]] * (last - first)
        yield f"{host:{margin}} |{''.join(cells)}|"
    yield f"{'':{margin}} 0{seconds(plan['makespan_s']) + ' s':>{_COLUMNS + 1}}"


def _xml(text: str) -> str:
    return escape(printable(text))


def svg_chart(plan: dict[str, Any]) -> str:
    """Graphs differ in colour; in a single graph, neighbours do."""
    rows, scale, shapes = list(_rows(plan)), _WIDTH / (plan["makespan_s"] or 1), []
    bottom = _ROW * len(rows)
    for step in range(5):
        x, label = _LEFT + step * _WIDTH / 4, seconds(plan["makespan_s"] * step / 4)
        shapes.append(f'<path d="M{x} 0V{bottom + 4}" stroke="#ccc"/>')
        shapes.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{label} s</text>')
    for line, (host, tasks) in enumerate(rows):
        y = line * _ROW
        shapes.append(f'<text x="{_LEFT - 6}" y="{y + 14}" text-anchor="end">{_xml(host)}</text>')
        for number, task in enumerate(tasks):
            x, width = _LEFT + task["start_s"] * scale, (task["end_s"] - task["start_s"]) * scale
            colour = _COLOURS[(task["graph"] if len(plan["graphs"]) > 1 else line + number) % len(_COLOURS)]
            title = f"<title>{_xml(task['id'])}: {seconds(task['start_s'])} to {seconds(task['end_s'])} s</title>"
            box = f'x="{x:.2f}" y="{y + 1}" width="{width:.2f}" height="{_ROW - 2}"'
            shapes.append(f'<rect {box} fill="{colour}" stroke="#555" stroke-width=".3">{title}</rect>')
            if label := task["id"][: int(width / _CHARACTER)]:
                shapes.append(f'<text x="{x + 2:.2f}" y="{y + 14}" pointer-events="none">{_xml(label)}</text>')
    size = f'viewBox="0 0 {_LEFT + _WIDTH + 40} {bottom + _ROW + 4}" font-family="monospace" font-size="11"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size}><rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([head, *shapes, "</svg>\n"])
