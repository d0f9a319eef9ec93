"""graph plan and graph run."""

import functools
import signal
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from clues_engine.cli import network as shared
from clues_engine.cli import options
from clues_engine.cli.output import complain, note, say, say_json, say_table
from clues_engine.model.errors import InputError
from clues_engine.site.source import Source

if TYPE_CHECKING:
    from clues_engine.sharing.graphs.planning import Method
    from clues_engine.sharing.view import View

_MOST_EFFORT = 10_000
_LISTED_UP_TO = 1000
_STATES = ("done", "failed", "skipped", "left")


@click.group()
def graph() -> None:
    """Plan and run task graphs."""


def _planning(command: options.Command) -> options.Command:
    """Give a command the ``view`` and the ``method`` that its options lead to."""

    @options.source
    @options.public_dir
    @shared.hosts
    @click.option(
        "--algorithm",
        type=click.Choice(["heft", "cpop", "array"], case_sensitive=False),
        default="array",
        show_default=True,
    )
    @click.option(
        "--objective", type=click.Choice(["makespan", "energy"]), default="makespan", help="What array lowers."
    )
    @click.option("--deadline", metavar="DURATION", help="The longest makespan allowed. For energy, HEFT's by default.")
    @click.option("--seed", type=int, default=0, help="For array's search.")
    @click.option("--effort", type=float, default=1.0, help="How long array searches, against the usual 1.")
    @functools.wraps(command)
    def with_method(
        source: Source,
        public_dir: Path | None,
        algorithm: str,
        objective: str,
        deadline: str | None,
        seed: int,
        effort: float,
        **others: Any,
    ) -> int | None:
        from clues_engine.sharing.graphs.planning import Method
        from clues_engine.sharing.surroundings import find
        from clues_engine.sharing.view import View

        if objective == "energy" and algorithm != "array":
            raise InputError(f"{algorithm} knows nothing of energy; use --algorithm array")
        if not 0 <= effort <= _MOST_EFFORT:
            raise InputError(f"--effort cannot be {effort:g}: it is from 0 to {_MOST_EFFORT:,}")
        deadline_s = None if deadline is None else options.seconds("--deadline", deadline)
        method = Method(algorithm, objective == "energy", deadline_s, seed, effort)
        return command(view=View(find(source, public_dir)), method=method, **others)

    return with_method


@graph.command()
@click.argument("files", nargs=-1, required=True, type=options.FILE)
@_planning
@click.option("--discovered", is_flag=True, help="Only the CPUs that the resource matrix has as idle.")
@click.option("--svg", type=options.FILE, help="Write the Gantt chart to this file too.")
@options.as_json
def plan(
    files: tuple[Path, ...],
    view: "View",
    method: "Method",
    hosts: tuple[str, ...],
    discovered: bool,
    svg: Path | None,
    as_json: bool,
) -> int:
    """Schedule graphs, in WfFormat or YAML, on the site's hosts. No host is contacted."""
    from clues_engine.placement.graphs.graph import refuse_beyond_limits
    from clues_engine.report import gantt
    from clues_engine.sharing.graphs.planning import problem_of, servers
    from clues_engine.site.graph_file import read_graph

    options.check_folder_of(svg)
    if svg and svg.resolve() in map(Path.resolve, files):
        raise InputError(f"--svg would overwrite the graph {svg}; name another file")
    graphs, count, read = [], 0, functools.cache(read_graph)
    for file in files:
        graphs.append(read(file))
        refuse_beyond_limits("the queue", count := count + len(graphs[-1].tasks))
    if discovered:
        view.refresh()
    problem = problem_of(view, graphs, servers(view, hosts), "discovered" if discovered else "inventory", note)
    schedule = method.schedule(problem)
    document = gantt.document(problem, schedule, method.algorithm)
    if svg:
        svg.write_text(gantt.svg_chart(document), encoding="utf-8")
    say_json(document) if as_json else _show(document)
    if method.deadline_s is not None and document["makespan_s"] > method.deadline_s:
        complain(f"no plan was found that meets the deadline; this one takes {gantt.seconds(schedule.makespan_s)} s")
        return 1
    return 0


def _show(document: dict[str, Any]) -> None:
    from clues_engine.report import gantt

    if len(tasks := document["tasks"]) <= _LISTED_UP_TO:
        marks, several = gantt.marks(document), len(document["graphs"]) > 1
        rows = (
            (
                marks[each["graph"], each["id"]],
                f"{each['graph'] + 1}:{each['id']}" if several else each["id"],
                each["host"],
                *map(gantt.seconds, (each["cpus"], each["start_s"], each["end_s"])),
            )
            for each in tasks
        )
        say_table(("", "TASK", "HOST", "CPUS", "START (s)", "END (s)"), rows)
    else:
        say([f"The {len(tasks):,} tasks are listed with --json."])
    say(["", *gantt.text_chart(document), "", *gantt.summary(document)])


@graph.command()
@click.argument("file", type=options.FILE)
@_planning
@click.option("--slurm", "in_slurm", is_flag=True, help="Run the tasks as Slurm jobs that depend on each other.")
@click.option("-q", "--queue", help="With --slurm: the partition.")
@click.option("--retries", type=click.IntRange(0), default=2, show_default=True, help="For a failed or lost task.")
@click.option("-j", "--jobs", "at_once", type=click.IntRange(1), help="The most tasks at once: 64, or 500 in Slurm.")
@click.option(
    "--timeout", metavar="DURATION", default="10m", show_default=True, help="Give up if no host takes a task."
)
@click.option("--run-dir", type=options.FOLDER, help="For journal and logs: ./FILE.run.")
@click.option("--restart", is_flag=True, help="Run finished tasks again too.")
@options.as_json
def run(file: Path, timeout: str, run_dir: Path | None, as_json: bool, **others: Any) -> int:
    """Run a graph's commands, in this directory. Given again, it continues where it stopped."""
    from clues_engine.sharing.graphs.running import Run
    from clues_engine.site.graph_file import read_graph

    if others["queue"] is not None and not others["in_slurm"]:
        raise InputError("--queue is for Slurm; give --slurm too")
    if others["in_slurm"] and (others["method"].for_energy or others["method"].deadline_s):
        raise InputError("with --slurm it is Slurm that places the tasks; leave out --objective and --deadline")
    patience_s, folder = options.seconds("--timeout", timeout), (run_dir or Path(f"{file.name}.run")).absolute()
    given = {"graph": read_graph(file), "environment": shared.own_environment(), **others}
    with _stopping() as (stop, signals):
        tasks = Run(folder=folder, stop=stop, tell=note, patience_s=patience_s, **given).carry_out()
    counts = Counter(each["state"] for each in tasks)
    if as_json:
        say_json({"tasks": tasks})
    else:
        say([", ".join(f"{counts[state]} {state}" for state in _STATES if counts[state]) + f"; logs in {folder}/logs"])
    complain(*(f"{each['id']}: {each['why']}" for each in tasks if each["why"]))
    if signals and counts["left"]:
        note("it was interrupted; the same command continues it")
        return 128 + signals[0]
    return int(counts["done"] < len(tasks))


@contextmanager
def _stopping() -> Iterator[tuple[threading.Event, list[int]]]:
    """The first signal asks the run to stop. A second is not caught."""
    stop, signals = threading.Event(), list[int]()

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def hear(number: int, _: object) -> None:
        restore()
        signals.append(number)
        # This thread may be within the event's lock.
        threading.Thread(target=stop.set).start()

    caught = (
        each for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) != signal.SIG_IGN
    )
    before = {number: signal.signal(number, hear) for number in caught}
    try:
        yield stop, signals
    finally:
        restore()


COMMANDS = (graph,)
