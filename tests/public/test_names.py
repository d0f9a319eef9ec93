"""names.txt lists what the product has promised to keep."""

import os
from pathlib import Path

import pytest

from clues_engine.model.hook import Hook
from tests.public import declared, hooked, printed

LIST = Path(__file__).with_name("names.txt")


def listed():
    return {line for line in LIST.read_text().splitlines() if line and not line.startswith("#")}


def test_no_public_name_has_vanished_and_none_is_unlisted(tmp_path, monkeypatch):
    present = declared.names() | hooked.names() | printed.names(tmp_path, monkeypatch)
    if os.environ.get("CLUES_LIST_NEW_NAMES"):
        LIST.write_text(LIST.read_text() + "".join(f"{name}\n" for name in sorted(present - listed())))
    faults = [f"gone, but users rely on it: {name}" for name in sorted(listed() - present)]
    faults += [f"new; make it private, or promise it with `make public`: {name}" for name in sorted(present - listed())]
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


def test_every_command_that_prints_json_has_its_keys_listed():
    printing = {path for path, command in declared.commands() if any("--json" in each.opts for each in command.params)}
    assert printing == {line.removeprefix("json ").partition(" .")[0] for line in listed() if line.startswith("json ")}


def test_every_hook_has_its_arguments_listed_and_every_operators_playbook_its_summary():
    def second_words(first, containing=""):
        return {line.split()[1] for line in listed() if line.startswith(f"{first} ") and containing in line}

    assert second_words("hook", " arguments ") == set(Hook)
    playbooks = {path.stem for path in (declared.CHECKOUT / "playbooks").glob("*.yml")} - {"site"}
    assert second_words("summary", " .errors") == second_words("summary", " .lines") == playbooks
