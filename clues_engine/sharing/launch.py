"""Starting make or bash with a private folder, which holds the programs by which they place commands."""

import fcntl
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from clues_engine.model.errors import CluesError, InputError
from clues_engine.sharing import handover
from clues_engine.sharing.running import Word
from clues_engine.sharing.surroundings import Surroundings

# Such a path needs no quotes in a makefile, or in the first line of a script.
_PLAIN_PATH = re.compile(r"[\w/.+-]{1,90}", re.ASCII)
_SWEEPER = 'exec 3<&0; (read -r _ <&3; command -p rm -rf -- "$0") &'
# Scripts choose low descriptors for themselves.
_LOWEST_DESCRIPTOR = 100


class Folder(NamedTuple):
    path: Path
    keeper: int  # the folder goes when the last process has closed this

    def add_program(self, name: str, source: str) -> None:
        """In Python, deaf to the PYTHON variables that a makefile or a user may set for their own."""
        search = [str(Path(each).absolute()) for each in sys.path]
        flags = "-ISB" if sys.dont_write_bytecode else "-IS"
        text = (
            f"#!{self.path}/python {flags}\nimport sys\nsys.path[:] = {search!a}\nsys.argv.insert(1, '{self.path}')\n"
        )
        (self.path / name).write_text(text + source, encoding="utf-8")
        (self.path / name).chmod(0o700)


class Launch(NamedTuple):
    argv: Sequence[str]
    environment: Mapping[str, str]
    kept: tuple[int, ...] = ()

    def run(self, cwd: Word | None) -> int:
        return subprocess.run(self.argv, env=self.environment, cwd=cwd, pass_fds=self.kept, check=False).returncode

    def become(self) -> NoReturn:
        """With nothing in between, signals, job control and the exit status are the program's own."""
        for descriptor in self.kept:
            os.set_inheritable(descriptor, True)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(self.argv[0], list(self.argv), self.environment)


def find_program(names: Sequence[str], title: str, environment: Mapping[str, str]) -> str:
    for name in names:
        if shutil.which(name, path=environment.get("PATH", os.defpath)):
            return name
    raise CluesError(f"{title} is not on your PATH; install it on this host")


@contextmanager
def private_folder(around: Surroundings) -> Iterator[Folder]:
    path = Path(tempfile.mkdtemp(prefix="clues-", dir=_home(around)))
    reading, writing = os.pipe()
    keeper = fcntl.fcntl(writing, fcntl.F_DUPFD_CLOEXEC, _LOWEST_DESCRIPTOR)
    try:
        os.close(writing)
        with os.fdopen(reading, "rb") as watched:
            quiet = subprocess.DEVNULL
            argv = ["/bin/sh", "-c", _SWEEPER, str(path)]
            subprocess.run(argv, stdin=watched, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True, check=True)
        (path / "python").symlink_to(Path(sys.executable).resolve())
        handover.leave(path, around)
        yield Folder(path, keeper)
    finally:
        os.close(keeper)


def _home(around: Surroundings) -> str:
    for home in (tempfile.gettempdir(), "/tmp", "/dev/shm", str(around.own_folder)):
        with suppress(OSError):
            allows_programs = not os.statvfs(home).f_flag & getattr(os, "ST_NOEXEC", 0)
            if _PLAIN_PATH.fullmatch(home) and allows_programs and os.access(home, os.W_OK):
                return home
    raise InputError("set TMPDIR to a folder that allows programs to run, and has a short path with no spaces")
