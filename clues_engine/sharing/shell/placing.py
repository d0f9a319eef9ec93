"""The program that the shell calls: `@HOST [-R STRING] COMMAND...`, or `marks` to filter a line."""

import os
import sys
from pathlib import Path

import msgspec

from clues_engine.model.errors import InputError
from clues_engine.sharing import handover
from clues_engine.sharing.making.wrapper import given_environment
from clues_engine.sharing.results import Finished
from clues_engine.sharing.running import Manner, Runner, command_of
from clues_engine.sharing.view import View


def main() -> None:
    _, folder, mark, *words = sys.argv
    if mark != "marks":
        handover.end_as(lambda: _run(Path(folder), mark, words))
    from clues_engine.sharing.shell.marks import moved

    line = os.fsdecode(sys.stdin.buffer.read())
    sys.stdout.buffer.write(os.fsencode(moved(line, View(handover.take(Path(folder))))))


def _run(folder: Path, mark: str, words: list[str]) -> Finished:
    view = View(handover.take(folder))
    given, words = (words[1], words[2:]) if words[:1] == ["-R"] and words[1:] else (None, words)
    if not words or words == ["-R"]:
        raise InputError(f"say what is to run: {mark} [-R STRING] COMMAND")
    listed = msgspec.json.decode((folder / "listed").read_bytes(), type=dict[str, str])
    # Naming a host does not excuse a command from its licence.
    ask = view.ask(listed.get(Path(words[0]).name, "") if given is None else given)
    runner = Runner(view, Manner((0, 1, 2), passes_signals=True), handover.tell, lambda _: None)
    (finished,) = runner.run(command_of(words, None, given_environment()), ask, view.members(mark[1:] or None))
    return finished
