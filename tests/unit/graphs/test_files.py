"""Reading graphs."""

import json

import pytest

from clues_engine.model.errors import InputError
from clues_engine.placement.graphs import graph
from clues_engine.site.graph_file import read_graph

MB = 10**6
BOMB = "x-0: &a0 [x, x]\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.fixture
def read(tmp_path):
    def tasks(content):
        (tmp_path / "g").write_text(content if isinstance(content, str) else json.dumps(content))
        return read_graph(tmp_path / "g").tasks

    return tasks


def test_files_imply_dependencies_and_parents_come_first(read):
    first, second = read("""
        defaults: {cpus: 2, time: 1m}
        x-quick: &quick {time: 500ms, command: [echo, no, 010]}
        tasks:
          - {id: 1.10, <<: *quick, inputs: [./raw, given]}
          - {id: no, command: true, outputs: {raw: 2G, other: 1G}}
    """)
    assert (first.id, first.command, first.time_s, first.cpus) == ("no", ("sh", "-c", "true"), 60, 2)
    assert (second.id, second.command, second.time_s, second.needs) == (
        "1.10",
        ("echo", "no", "010"),
        0.5,
        {"no": 2000},
    )


def test_wfformat_edge_carries_what_the_parent_writes_and_the_child_reads(read):
    tasks = [{"id": "a", "children": ["b"], "outputFiles": ["x", "y"]}, {"id": "b", "inputFiles": ["x", "z"]}]
    files = [{"id": name, "sizeInBytes": 3 * MB} for name in "xyz"]
    runs = [{"id": "b", "runtimeInSeconds": 0, "coreCount": 2.0, "command": {"program": "p", "arguments": ["$x"]}}]
    _, child = read({"workflow": {"specification": {"tasks": tasks, "files": files}, "execution": {"tasks": runs}}})
    assert (child.needs, child.time_s, child.cpus, child.command) == ({"a": 3}, 0, 2, ("p", "$x"))


@pytest.mark.parametrize(
    ("key", "time", "size"), [("jobs", "runtime", "size"), ("tasks", "runtimeInSeconds", "sizeInBytes")]
)
def test_earlier_layouts_of_wfformat_are_read(read, key, time, size):
    tasks = [
        {"name": "a", "id": "1", time: 4, "files": [{"name": "x", "link": "output", size: MB}]},
        {"name": "b", "id": "2", time: 5, "parents": ["a"], "files": [{"name": "x", "link": "input", size: MB}]},
    ]
    assert [(each.time_s, each.needs) for each in read({"workflow": {key: tasks}})] == [(4, {}), (5, {"a": 1})]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "tasks: [{id: z, needs: a}, {id: a, needs: b}, {id: b, needs: c}, {id: c, needs: a}]",
            "cycle: a needs b, which needs c, which needs a;",
        ),
        ("tasks: [{id: a, needs: a}]", "cycle: a needs a;"),
        ("tasks: [{id: a, needs: [b]}]", "'a' needs 'b', and there is no such task"),
        ("tasks: [{id: a}, {id: a}]", "two tasks have the id 'a'"),
        ("tasks: [{id: a, outputs: x}, {id: b, outputs: x}]", "'a' and 'b' both write x"),
        ("tasks:\n- id: a\n  need: b", "line 2: 'need' means nothing here; did you mean needs"),
        ("tasks:\n- id: a\n  id: b", "id is given twice"),
        ("tasks: [{id: a, time: -1}]", "time cannot be '-1'"),
        ("tasks: [{id: a, cpus: 0}]", "cpus cannot be '0'"),
        ("tasks: [{time: 1}]", "has no id"),
        ("tasks: []", "has no tasks"),
        ("", "is no task graph"),
        ("tasks: [", "is not YAML"),
        ("tasks: &t [*t]", "names nothing"),
        pytest.param("tasks: " + "[" * 100_000, "nest", id="deep"),
        pytest.param(BOMB, "with its aliases", id="aliases"),
        ({"workflow": {"tasks": [{"name": "a", "runtime": -1}]}}, "is not WfFormat.*runtime"),
        ({"workflow": {"tasks": [{"name": "a", "children": ["b"]}]}}, "the child 'b'"),
    ],
)
def test_bad_graph_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_too_many_tasks_are_refused_before_the_rest_is_read(read, monkeypatch):
    monkeypatch.setattr(graph, "MAX_TASKS", 3)
    with pytest.raises(InputError, match="more than 3 tasks"):
        read("tasks:\n" + "- {id: a}\n" * 9 + "- ]")
