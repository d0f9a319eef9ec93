"""A command's way into an image, and back out of one."""

from __future__ import annotations

import os
import shutil
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from . import image_format, store
from .caller import Errands
from .config import Config
from .criu import Criu, is_bounded
from .errors import CheckpointError
from .image_format import Header, Identity
from .sandbox import Sandbox
from .spool import Spool

_DRAIN_S = 30


class Command(NamedTuple):
    identity: Identity
    name: str
    kind: str
    exits: bool


class Capture(NamedTuple):
    header: Header
    paths: dict[str, Path]


class Keeper:
    def __init__(
        self,
        config: Config,
        command: Command,
        folder: Path,
        sandbox: Sandbox,
        criu: Criu,
        errands: Errands,
        spools: list[Spool],
    ) -> None:
        self._config, self._command, self._folder = config, command, folder / "image"
        self._sandbox, self._criu, self._errands, self._spools = sandbox, criu, errands, spools
        self.earlier_cpu_s = 0.0  # used by processes that have ended, here or in earlier runs of the job
        self.between_runs = False  # the application has exited at its checkpoint, and is not finished

    def cpu_s(self) -> float:
        """All that has gone into the command."""
        return self.earlier_cpu_s + self._sandbox.cpu_s()

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """Room for one image."""
        self._folder.mkdir(mode=0o700)
        try:
            yield
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)

    def capture(self) -> Capture:
        """Even after a failure the command may be stopped, until `let_go`."""
        details = self._dump() if self._command.kind == "criu" else self._ask_application()
        return self._describe(self._command.kind, details)

    def _dump(self) -> dict[str, Any]:
        self._criu.dump(self._folder)
        self._sandbox.freeze()
        return {
            "bounded": is_bounded(),
            "pid": self._sandbox.pid,
            "pipes": [spool.pipe_name for spool in self._spools],
            "clocks": self._sandbox.ask("clocks"),
            "sizes": self._errands.run("files.measure", pids=[each.pid for each in self._sandbox.processes()]),
        }

    def _ask_application(self) -> dict[str, Any]:
        self._errands.run("application.checkpoint", pid=self._sandbox.command().pid)
        self._sandbox.freeze()
        self.between_runs = self._command.exits or (self._sandbox.code is not None and self._sandbox.code >= 0)
        with (self._folder / "files.tar").open("wb") as file:
            os.fchown(file.fileno(), self._command.identity.uid, -1)
            self._errands.run("application.pack", [file.fileno()])
        return {}

    def note_late_exit(self) -> bool:
        """Whether the command, which has ended, did so for a checkpoint that was given up, and so is not finished."""
        if self._command.exits:
            with suppress(CheckpointError):
                self.between_runs = bool(self._errands.run("application.exited_late"))
        return self.between_runs

    def let_go(self) -> None:
        if self._command.kind == "application":
            with suppress(CheckpointError):
                self._errands.run("application.clear_marker")
        if self.between_runs:
            self.earlier_cpu_s = self.cpu_s()
            self.between_runs = False
            self._sandbox.start(continued=True)
        else:
            self._sandbox.thaw()

    def finished(self, code: int) -> Capture:
        return self._describe("finished", {"code": code})

    def _describe(self, kind: str, details: dict[str, Any]) -> Capture:
        until = time.monotonic() + _DRAIN_S
        while not all(spool.is_drained() for spool in self._spools):
            if time.monotonic() > until:
                raise CheckpointError("nothing is reading the command's output")
            time.sleep(0.005)
        paths = {path.name: path for path in sorted(self._folder.iterdir())}
        parts = {name: path.lstat().st_size for name, path in paths.items()}
        for spool in self._spools:
            paths[spool.path.name], parts[spool.path.name] = spool.path, spool.size
        details["starts"] = self._errands.run("streams.starts")
        name, host, cpu_s = self._command.name, socket.gethostname(), round(self.cpu_s(), 2)
        return Capture(Header(*self._command.identity, name, kind, time.time(), host, cpu_s, details, parts), paths)

    def commit(self, capture: Capture, check: store.Check, arrived: Callable[[int], None] = lambda _: None) -> None:
        blocks = image_format.pack(capture.header, self._config.key, capture.paths)
        store.put(self._config, self._command.identity.file_name, blocks, check, arrived)

    def bring_back(self, check: store.Check) -> Header | None:
        """Continue from the command's image, if it has one. A finished command only has its output replayed."""
        identity = self._command.identity
        try:
            blocks = store.get(self._config, identity.file_name, check)
            header = image_format.unpack(blocks, self._config.key, identity, self._folder)
        except FileNotFoundError:
            return None
        details, outputs = header.details, [self._folder / spool.path.name for spool in self._spools]
        if len(details["starts"]) != len(self._spools):
            raise CheckpointError("the command's output is not redirected as it was")
        if header.kind == "criu":
            self._errands.run("files.cut_back", sizes=details["sizes"])
            self._sandbox.ask("set_clocks", readings=details["clocks"])
            self._criu.restore(self._folder, details["pid"], details["pipes"], details["bounded"])
        elif header.kind == "application":
            with (self._folder / "files.tar").open("rb") as file:
                self._errands.run("application.unpack", [file.fileno()])
            self._sandbox.start(continued=True)
        with ExitStack() as stack:
            fds = [stack.enter_context(path.open("rb")).fileno() for path in outputs]
            self._errands.run("streams.replay", fds, starts=details["starts"])
        for index, spool in enumerate(self._spools):
            spool.adopt(outputs[index])
        self.earlier_cpu_s = header.cpu_s
        return header
