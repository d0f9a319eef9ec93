"""`clues checkpoint plan`."""

import json

import pytest

from clues_engine.cli import main

JOBS = [
    {"id": name, "size_mb": mb, "unsaved_cpu_s": s, "host": "w1"}
    for name, mb, s in (("a", 600, 70), ("b", 500, 50), ("c", 500, 50))
]
PROBLEM = {"deadline_s": 10, "aggregate_mb_s": [100], "jobs": JOBS}


@pytest.fixture
def plan(tmp_path, capsys):
    def run(content, *options):
        path = tmp_path / "problem.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return main(["checkpoint", "plan", str(path), *options]), *capsys.readouterr()

    return run


def saved(result):
    assert result[0] == 0
    return sorted(each["id"] for each in json.loads(result[1])["saved"])


def test_it_uses_the_whole_deadline_unless_a_margin_is_asked_for(plan):
    assert saved(plan(PROBLEM, "--json")) == ["b", "c"]
    assert saved(plan(PROBLEM, "--json", "--margin", "10%")) == ["a"]


def test_links_and_total_size_slow_the_writers(plan):
    assert saved(plan(PROBLEM | {"link_mb_s": {"w1": 70}}, "--json")) == ["a"]
    assert saved(plan(PROBLEM | {"size_factors": [[500, 0.9], [600, 0.5]]}, "--json")) in (["b"], ["c"])


def test_text_says_what_is_saved_and_lost(plan):
    assert "saves 2 of 3 jobs: 1m40s of CPU time, and loses 1m10s" in plan(PROBLEM)[1]
    assert "saves 0 of 0 jobs" in plan(PROBLEM | {"jobs": []})[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_from_windows_is_read_the_same(plan, encoding):
    assert saved(plan(json.dumps(PROBLEM, indent=1).replace("\n", "\r\n").encode(encoding), "--json")) == ["b", "c"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'{\n"deadline_s": 5,\n oops}', "line 3 is not JSON"),
        (b"", "is not JSON"),
        ({"jobs": []}, "deadline_s"),
        (PROBLEM | {"aggregate_mb_s": [100, 0]}, "aggregate_mb_s[1]"),
        (PROBLEM | {"jobs": [JOBS[0] | {"size_mb": -1}]}, "jobs[0].size_mb"),
        (PROBLEM | {"jobs": JOBS * 2}, "two jobs have the id 'a'"),
    ],
)
def test_bad_problem_gets_one_message_with_the_place(plan, content, words):
    status, output, errors = plan(content, "--json")
    assert (status, output, errors.count("\n")) == (2, "", 1) and words in errors
