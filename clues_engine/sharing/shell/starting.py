"""Getting bash ready to start."""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import msgspec

from clues_engine.model.errors import InputError
from clues_engine.sharing.launch import Launch, find_program, private_folder
from clues_engine.sharing.shell import remote_list
from clues_engine.sharing.shell.marks import moved
from clues_engine.sharing.surroundings import Surroundings
from clues_engine.sharing.view import View

_PROGRAM = "from clues_engine.sharing.shell.placing import main\nmain()\n"


@contextmanager
def prepared(
    around: Surroundings,
    command: str | None,
    environment: Mapping[str, str],
    tell: Callable[[str], None],
    *,
    list_file: Path | None = None,
    reads_own_rcfile: bool = True,
) -> Iterator[Launch]:
    """With no command, it is interactive at a terminal, and elsewhere runs its standard input."""
    view, bash = View(around), find_program(("bash",), "bash", environment)
    path = list_file or remote_list.usual_path(environment)
    listed = remote_list.commands(view, path, tell, must_exist=list_file is not None)
    if command is None and not os.isatty(0):
        with open(0, "rb", closefd=False) as lines:
            command = os.fsdecode(lines.read())
    if command and "\0" in command:
        raise InputError("no command can have a null byte in it")
    with private_folder(around) as folder:
        folder.add_program("place", _PROGRAM)
        (folder.path / "listed").write_bytes(msgspec.json.encode(listed))
        rcfile, script = folder.path / "start.bash", folder.path / "script"
        settings = (
            f"__clues={folder.path}/place\n"
            f"__clues_listed=({shlex.join(listed)})\n"
            f"__clues_reads_own={'yes' if reads_own_rcfile and command is None else ''}\n"
        )
        rcfile.write_bytes(settings.encode() + (files(__package__) / rcfile.name).read_bytes())
        argv = [bash, "--rcfile", str(rcfile), "-i"]
        if command is not None:
            script.write_bytes(os.fsencode(moved(command, view)))
            argv = [bash, "-c", f'. {rcfile}; eval -- "$(<{script})"', "bash"]
        yield Launch(argv, environment, (folder.keeper,))
