"""Moving files to and from the store. Every wait here can be cut short, and none lasts for ever."""

from __future__ import annotations

import inspect
import json
import os
import random
import re
import select
import shlex
import subprocess
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from . import store_side
from .config import MB, SYSTEM_PATH, Config
from .errors import CheckpointError, StoreError

BLOCK = 1 << 16
_SMALLEST_WINDOW = 4 * BLOCK
_LOGINS = 6
# Read now, since an upgrade may replace the program while a job runs.
_SOURCE = inspect.getsource(store_side)
SILENCE_S = 60
_REMOTE = re.compile(r"((?:\w[\w.-]*@)?)(\w[\w.-]*|\[[0-9a-fA-F:.]+\]):(/.*)")
# What sshd does to some logins when many nodes come at once (its MaxStartups).
_TURNED_AWAY = re.compile("exchange_identification|Connection (closed|reset)")
# ssh keeps the first value that it gets for an option, so a site's come before these.
_SSH_DEFAULTS = ("BatchMode=yes", "ConnectTimeout=10", "ControlPath=none", "LogLevel=ERROR")

Check = Callable[[], None]  # called several times a second; raises to give up


class Entry(NamedTuple):
    name: str
    size: int
    written_at: float  # by our clock
    head: bytes


def locate(store: str) -> tuple[str | None, str]:
    """The SSH destination, if any, and the folder."""
    if store.startswith("/"):
        return None, store
    if found := _REMOTE.fullmatch(store):
        return found[1] + found[2].strip("[]"), found[3]
    raise CheckpointError(f"the store {store!r} is neither an absolute path nor [user@]host:/path")


class _Call:
    """One run of `store_side`."""

    def __init__(self, config: Config, verb: str, name: str, check: Check) -> None:
        if not config.store:
            raise CheckpointError("this node has no checkpoint store; give clues.energy.checkpoint_setup one")
        self._store, self._check = config.store, check
        host, folder = locate(config.store)
        argv = ["python3" if host else sys.executable, "-ISc", _SOURCE, verb, folder, name]
        if host:
            identity = ["-i", config.ssh_identity_file] if config.ssh_identity_file else []
            defaults = [f"-o{each}" for each in _SSH_DEFAULTS]
            argv = ["ssh", "-T", *identity, *config.ssh_options, *defaults, "--", host, shlex.join(argv)]
        pipe = subprocess.PIPE
        try:
            self.process = subprocess.Popen(
                argv, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, cwd="/", env={"PATH": SYSTEM_PATH}
            )
        except OSError as error:
            raise CheckpointError(f"cannot run {argv[0]}: {error.strerror}") from None
        assert self.process.stdin and self.process.stdout and self.process.stderr
        self.input, self._output, self._errors = self.process.stdin, self.process.stdout, self.process.stderr
        os.set_blocking(self.input.fileno(), False)
        self._sources = {self._output.fileno(), self._errors.fileno()}
        self._said = self._early = b""
        self._heard_at = time.monotonic()

    @property
    def open(self) -> bool:
        return self._output.fileno() in self._sources

    def greeted(self) -> bool:
        """Wait for the other side, past whatever its login prints."""
        heard = b""
        while self.open and store_side.GREETING not in heard:
            heard = heard[-BLOCK:] + self.step()[1]
        _, greeting, self._early = heard.partition(store_side.GREETING)
        return bool(greeting)

    def step(self, outgoing: bytes = b"", wait_s: float = 0.1) -> tuple[int, bytes]:
        """Wait a moment. Returns how much of `outgoing` was taken, and what came."""
        self._check()
        if self._early:
            early, self._early = self._early, b""
            return 0, early
        if time.monotonic() - self._heard_at > SILENCE_S:
            raise StoreError(f"the store {self._store} has not answered for {SILENCE_S} s")
        poller = select.poll()
        for fd in self._sources:
            poller.register(fd, select.POLLIN)
        if outgoing:
            poller.register(self.input, select.POLLOUT)
        taken, came = 0, b""
        for fd, _ in poller.poll(wait_s * 1000):
            if fd not in self._sources:
                try:
                    taken = self.input.write(outgoing) or 0
                except BrokenPipeError:
                    taken = len(outgoing)
            elif not (data := os.read(fd, BLOCK)):
                self._sources.remove(fd)
            elif fd == self._output.fileno():
                came, self._heard_at = data, time.monotonic()
            else:
                self._said = (self._said + data)[-2000:]
        return taken, came

    def finish(self, *accepted: int) -> int:
        self.input.close()
        while self._sources or self.process.poll() is None:
            self.step(wait_s=0.1 if self._sources else 0.002)
        status = self.process.wait()
        if status and status not in accepted:
            lines = self._said.decode(errors="replace").strip().splitlines() or [f"exit status {status}"]
            full = " is full" if re.search("No space left|quota exceeded", lines[-1]) else ""
            raise StoreError(f"the store {self._store}{full}: {lines[-1]}")
        return status

    def close(self) -> None:
        for pipe in (self.input, self._output, self._errors):
            pipe.close()
        try:
            # The end of its input makes a writer remove its partial file.
            self.process.wait(0.2)
        except subprocess.TimeoutExpired:
            self.process.kill()
            threading.Thread(target=self.process.wait, daemon=True).start()


@contextmanager
def _calling(config: Config, verb: str, name: str, check: Check) -> Iterator[_Call]:
    for left in reversed(range(_LOGINS)):
        with closing(_Call(config, verb, name, check)) as call:
            if call.greeted():
                yield call
                return
            try:
                call.finish()
            except CheckpointError as error:
                if not (left and _TURNED_AWAY.search(str(error))):
                    raise
            else:
                break
        again_at = time.monotonic() + random.uniform(0.2, 0.5 * (_LOGINS - left))
        while time.monotonic() < again_at:
            check()
            time.sleep(0.05)
    raise CheckpointError(f"the store {config.store} did not run python3")


def _framed(blocks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    crc = 0
    for block in blocks:
        for start in range(0, len(block), BLOCK):
            piece = block[start : start + BLOCK]
            crc = zlib.crc32(piece, crc)
            yield len(piece), len(piece).to_bytes(4, "big") + piece
    yield 0, bytes(4) + crc.to_bytes(4, "big")


def put(config: Config, name: str, blocks: Iterable[bytes], check: Check, arrived: Callable[[int], None]) -> None:
    """Commit a file atomically. `arrived` hears how many bytes are on the store's disk."""
    frames = _framed(blocks)
    sent = acknowledged = 0
    # Little is under way at a time, so that giving up frees the link. The window grows with what the link carries.
    window = _SMALLEST_WINDOW
    outgoing = heard = b""
    with _calling(config, "put", name, check) as call:
        began = time.monotonic()
        while call.open and not heard.startswith(b"failed"):
            early_s = sent / MB / config.rate_limit_mb_s - (time.monotonic() - began) if config.rate_limit_mb_s else 0
            if not outgoing and early_s <= 0 and sent - acknowledged < window:
                size, outgoing = next(frames, (0, b""))
                sent += size
            taken, came = call.step(outgoing, early_s if 0 < early_s < 0.1 else 0.1)
            outgoing, heard = outgoing[taken:], heard + came
            while found := re.match(rb"(\d+)\n", heard):
                window = _SMALLEST_WINDOW + 3 * (int(found[1]) - acknowledged)
                acknowledged, heard = int(found[1]), heard[found.end() :]
                arrived(acknowledged)
        call.finish()
    if heard != b"committed\n":
        raise CheckpointError(f"the store {config.store} answered {heard[:80]!r}")
    arrived(sent)


def get(config: Config, name: str, check: Check) -> Iterator[bytes]:
    """A file's blocks. Raises FileNotFoundError."""
    with _calling(config, "get", name, check) as call:
        while call.open:
            if block := call.step()[1]:
                yield block
        if call.finish(store_side.ABSENT):
            raise FileNotFoundError(name)


def scan(config: Config, prefix: str, check: Check) -> list[Entry]:
    blocks = []
    with _calling(config, "scan", prefix, check) as call:
        while call.open:
            blocks.append(call.step()[1])
        call.finish()
    try:
        *rows, its_time = map(json.loads, b"".join(blocks).splitlines())
        skew_s = time.time() - its_time
        return [Entry(name, size, at + skew_s, head.encode("latin-1")) for name, size, at, head in rows]
    except (ValueError, TypeError):
        raise CheckpointError(f"the store {config.store} sent no listing") from None


def remove(config: Config, names: Iterable[str], check: Check) -> None:
    outgoing = "\n".join(names).encode()
    with _calling(config, "remove", "-", check) as call:
        while outgoing:
            outgoing = outgoing[call.step(outgoing)[0] :]
        call.finish()


def until(deadline: float) -> Check:
    def check() -> None:
        if time.time() >= deadline:
            raise CheckpointError("the deadline passed")

    return check
