"""A task graph's file: our own YAML, or WfFormat."""

import json
import posixpath
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from clues_engine.model.errors import InputError
from clues_engine.model.text import did_you_mean, encoding_of, with_whole_characters
from clues_engine.placement.graphs.graph import Graph, Task, graph_of, refuse_beyond_limits
from clues_engine.site import plain_yaml, values, wfformat
from clues_engine.site.amounts import megabytes
from clues_engine.site.graph_settings import brief_duration

_MOST_BYTES = 1 << 29
_LONGEST_ID = 1000


def read_graph(path: Path) -> Graph:
    name, text = str(path), _text(path)
    is_json = path.suffix.lower() == ".json"
    if is_json or text.lstrip().startswith("{"):
        try:
            document = json.loads(with_whole_characters(text))
        except (ValueError, RecursionError) as error:
            if is_json:
                raise InputError(f"{name} is not JSON: {error}") from None
        else:
            if isinstance(document, dict) and "workflow" in document:
                return graph_of(name, wfformat.tasks_of(name, document))
    document = plain_yaml.load(name, text, lambda count: refuse_beyond_limits(name, count))
    if isinstance(document, dict) and "workflow" in document:
        return graph_of(name, wfformat.tasks_of(name, document))
    return graph_of(name, _own_tasks(name, document))


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise InputError(f"{path} is larger than {_MOST_BYTES >> 20} MB, which is the limit; split it")
        return data.decode(encoding_of(data))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path} is not text in UTF-8; save it so") from None


def _word(value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise ValueError("write text, in quotes if it is empty or null, or has a colon, braces or brackets")
    return value


def _id(value: object) -> str:
    if not 0 < len(word := _word(value).strip()) <= _LONGEST_ID:
        raise ValueError(f"write a name of 1 to {_LONGEST_ID} characters")
    return word


def _command(value: object) -> tuple[str, ...]:
    words = tuple(map(_word, value)) if isinstance(value, list) else ("sh", "-c", _word(value))
    if not words or not words[0]:
        raise ValueError("write a line for the shell, or a list of words")
    return words


def _sizes(value: object, key: Callable[[object], str] = _id) -> dict[str, float]:
    """A name, a mapping of names to sizes, or a list of either."""
    found: dict[str, float] = {}
    for entry in value if isinstance(value, list) else [value]:
        for name, size in entry.items() if isinstance(entry, dict) else [(entry, None)]:
            found[key(name)] = 0 if size is None else megabytes(_word(size))
    return found


def _files(value: object) -> dict[str, float]:
    return _sizes(value, lambda name: posixpath.normpath(_word(name)))


def _times(value: object) -> dict[str, float]:
    if not isinstance(value, dict):
        raise ValueError("write hosts or clusters with their times, such as {n1: 90s, north: 2m}")
    return {name: brief_duration(_word(each)) for name, each in value.items()}


_FIELDS: dict[str, Callable[[Any], Any]] = {
    "id": _id,
    "command": _command,
    "needs": _sizes,
    "time": lambda value: brief_duration(_word(value)),
    "times": _times,
    "cpus": lambda value: values.limit(_word(value)),
    "requirement": _word,
    "inputs": _files,
    "outputs": _files,
}


def _refuse_unknown(place: str, keys: Iterable[str], known: Iterable[str]) -> None:
    for key in keys:
        if key not in known:
            remedy = did_you_mean(key, known) or f"; write {', '.join(known)}"
            raise InputError(f"{place}: {key!r} means nothing here{remedy}")


def _fields(place: str, entry: object) -> dict[str, Any]:
    if not isinstance(entry, plain_yaml.Mapping):
        raise InputError(f"{place} is not a mapping, such as {{id: a, command: ./step}}")
    place, found = f"{place}, at line {entry.line}", {}
    _refuse_unknown(place, entry, _FIELDS)
    for key, value in entry.items():
        try:
            if value is not None:
                found[key] = _FIELDS[key](value)
        except ValueError as error:
            shown = f"cannot be {value[:60]!r}" if isinstance(value, str) else "is wrong"
            raise InputError(f"{place}: {key} {shown}: {error}") from None
    return found


def _own_tasks(name: str, document: object) -> list[Task]:
    if not isinstance(document, dict) or not isinstance(document.get("tasks"), list):
        raise InputError(f"{name} is no task graph: it has neither a list called `tasks` nor WfFormat's `workflow`")
    _refuse_unknown(name, (key for key in document if not key.startswith("x-")), ("tasks", "defaults"))
    defaults = _fields(f"{name}: defaults", document["defaults"]) if document.get("defaults") else {}
    tasks, reads, writes, edges = [], {}, {}, 0
    for number, entry in enumerate(document["tasks"], 1):
        given = defaults | _fields(f"{name}: task number {number}", entry)
        if "id" not in given:
            raise InputError(f"{name}: task number {number}, at line {entry.line}, has no id")
        task = Task(
            id=given["id"],
            command=given.get("command", ()),
            needs=given.get("needs", {}),
            time_s=given.get("time"),
            times_s=given.get("times", {}),
            cpus=given.get("cpus", 1),
            requirement=given.get("requirement", ""),
        )
        tasks.append(task)
        reads[task.id], writes[task.id] = given.get("inputs", {}), given.get("outputs", {})
        refuse_beyond_limits(name, number, edges := edges + len(task.needs) + len(reads[task.id]))
    implied = _file_needs(name, reads, writes)
    return [replace(task, needs=_joined(task.needs, implied[task.id])) for task in tasks]


def _joined(stated: dict[str, float], implied: dict[str, float]) -> dict[str, float]:
    """A size that is stated for a parent wins over that of its files."""
    return {parent: stated.get(parent) or implied.get(parent, 0) for parent in (*stated, *implied)}


def _file_needs(
    name: str, reads: Mapping[str, Iterable[str]], writes: Mapping[str, Mapping[str, float]]
) -> dict[str, dict[str, float]]:
    """For each task, those that write what it reads, with the MB."""
    writers: dict[str, tuple[str, float]] = {}
    for task, files in writes.items():
        for file, size_mb in files.items():
            if (other := writers.setdefault(file, (task, size_mb))[0]) != task:
                raise InputError(f"{name}: tasks {other!r} and {task!r} both write {file}; only one may")
    needs: dict[str, dict[str, float]] = {task: {} for task in reads}
    for task, wanted in reads.items():
        for writer, size_mb in (writers[file] for file in wanted if file in writers):
            if writer != task:
                needs[task][writer] = needs[task].get(writer, 0) + size_mb
    return needs
