"""Workflows in the WfCommons format: 1.5, and the earlier layouts that keep everything under each task."""

from math import ceil
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from clues_engine.model.errors import InputError
from clues_engine.placement.graphs.graph import Task, refuse_beyond_limits

_Amount = Annotated[float, Meta(ge=0, le=1e18)]
_MB = 1e6


class _Command(Struct):
    program: str | None = None
    arguments: list[str | int | float] | None = None


class _File(Struct, rename="camel"):
    id: str = ""
    name: str = ""
    link: str = ""
    size_in_bytes: _Amount | None = None
    size: _Amount = 0  # bytes too, as the format's own converter takes it


class _Task(Struct, rename="camel"):
    id: str | int = ""
    name: str = ""
    parents: list[str | int] = []
    children: list[str | int] = []
    input_files: list[str] = []
    output_files: list[str] = []
    files: list[_File] = []
    runtime_in_seconds: _Amount | None = None
    runtime: _Amount | None = None
    core_count: _Amount | None = None
    cores: _Amount | None = None
    command: _Command | None = None


class _Part(Struct):
    tasks: list[_Task] = []
    files: list[_File] = []


class _Workflow(Struct):
    specification: _Part | None = None
    execution: _Part | None = None
    tasks: list[_Task] = []
    jobs: list[_Task] = []


class _Document(Struct):
    workflow: _Workflow


def tasks_of(name: str, document: Any) -> list[Task]:
    try:
        workflow = msgspec.convert(document, _Document, strict=False).workflow
    except msgspec.ValidationError as error:
        raise InputError(f"{name} is not WfFormat: {error}") from None
    specification = workflow.specification
    listed = specification.tasks if specification else workflow.tasks or workflow.jobs
    refuse_beyond_limits(name, len(listed), sum(len(each.parents) for each in listed))
    # Before 1.5, parents go by name, and an id is only a serial number.
    ids = [str(each.id if specification else each.name) or each.name or str(each.id) for each in listed]
    if "" in ids:
        raise InputError(f"{name}: task number {ids.index('') + 1} has no id")
    runs = {str(each.id): each for each in workflow.execution.tasks} if workflow.execution else {}
    sizes = {each.id: _megabytes(each) for each in specification.files} if specification else {}
    parents = {task: dict.fromkeys(map(str, each.parents)) for task, each in zip(ids, listed, strict=True)}
    writes: dict[str, dict[str, float]] = {}
    for task, each in zip(ids, listed, strict=True):
        writes[task] = {file: sizes.get(file, 0) for file in each.output_files}
        writes[task] |= {file.name: _megabytes(file) for file in each.files if file.link == "output"}
        for child in map(str, each.children):
            if child not in parents:
                raise InputError(f"{name}: task {task!r} has the child {child!r}, and there is no such task")
            parents[child][task] = None
    tasks = []
    for task, each in zip(ids, listed, strict=True):
        reads = {*each.input_files, *(file.name for file in each.files if file.link == "input")}
        needs = {parent: _shared_mb(reads, writes.get(parent, {})) for parent in parents[task]}
        tasks.append(_task(task, runs.get(task, each), needs))
    return tasks


def _shared_mb(reads: set[str], writes: dict[str, float]) -> float:
    return sum(writes[file] for file in sorted(writes.keys() & reads))


def _megabytes(file: _File) -> float:
    return (file.size if file.size_in_bytes is None else file.size_in_bytes) / _MB


def _task(task: str, run: _Task, needs: dict[str, float]) -> Task:
    command = run.command
    return Task(
        id=task,
        command=(command.program, *map(str, command.arguments or ())) if command and command.program else (),
        needs=needs,
        time_s=run.runtime if run.runtime_in_seconds is None else run.runtime_in_seconds,
        cpus=ceil(run.core_count or run.cores or 1),
    )
