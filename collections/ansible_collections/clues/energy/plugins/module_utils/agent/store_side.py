"""Runs where the store is mounted, as `python -c`, so it imports nothing of ours.

A process of its own can be abandoned when a file system hangs, and is the same over SSH.
"""

import contextlib
import json
import os
import signal
import sys
import threading
import time
import zlib
from pathlib import Path

ABSENT = 3
GREETING = b"clues store ready\n"
LONGEST_HEAD = 1 << 22
# A node that loses power never hangs up, and its partial file would take room that other images need.
ABANDONED_S = 90


def put(folder: Path, name: str) -> None:
    """Take blocks, each after its length, then a zero and their CRC. Nothing less is committed."""
    with contextlib.suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    draft = folder / f"{name}.{os.urandom(6).hex()}.partial"
    fd = os.open(str(draft), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    done = threading.Event()
    failures = []

    def acknowledge() -> None:
        told = 0
        while not done.wait(0.05):
            try:
                size = os.lseek(fd, 0, os.SEEK_CUR)
                if size > told:
                    os.fsync(fd)
                    os.write(1, b"%d\n" % size)
                    told = size
            except OSError as error:
                # A failed write-back is reported only once, so the last fsync would not see it.
                failures.append(error)
                with contextlib.suppress(OSError):
                    os.write(1, b"failed\n")
                return

    signal.signal(signal.SIGALRM, lambda *_: sys.exit("the sender fell silent"))
    thread = threading.Thread(target=acknowledge, daemon=True)
    thread.start()
    try:
        whole = _receive(fd)
        signal.alarm(0)
        done.set()
        thread.join()
        if failures:
            raise failures[0]
        if not whole:
            sys.exit("the image did not arrive intact")
        os.fsync(fd)
        draft.replace(folder / name)
        os.fsync(os.open(str(folder), os.O_RDONLY))
    finally:
        with contextlib.suppress(FileNotFoundError):
            draft.unlink()
    os.write(1, b"committed\n")


def _receive(fd: int) -> bool:
    source, crc = sys.stdin.buffer, 0
    while True:
        signal.alarm(ABANDONED_S)
        length = int.from_bytes(source.read(4), "big")
        if not length:
            return source.read(4) == crc.to_bytes(4, "big")
        block = source.read(length)
        crc = zlib.crc32(block, crc)
        while block:
            block = block[os.write(fd, block) :]


def get(folder: Path, name: str) -> None:
    try:
        fd = _open(folder / name)
    except FileNotFoundError:
        sys.exit(ABSENT)
    for block in iter(lambda: os.read(fd, 1 << 18), b""):
        sys.stdout.buffer.write(block)


def scan(folder: Path, prefix: str) -> None:
    for path in sorted(folder.glob(prefix + "*")):
        if path.suffix in (".image", ".partial"):
            with contextlib.suppress(FileNotFoundError), os.fdopen(_open(path), "rb") as file:
                status = os.fstat(file.fileno())
                head = b"".join(file.readline(LONGEST_HEAD) for _ in range(3))
                print(json.dumps([path.name, status.st_size, status.st_mtime, head.decode("latin-1")]))
    print(json.dumps(time.time()))


def remove(folder: Path, _: str) -> None:
    for name in sys.stdin.read().split():
        with contextlib.suppress(FileNotFoundError):
            (folder / name).unlink()


def _open(path: Path) -> int:
    return os.open(str(path), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)


if __name__ == "__main__":
    os.write(1, GREETING)
    try:
        {"put": put, "get": get, "scan": scan, "remove": remove}[sys.argv[1]](Path(sys.argv[2]), sys.argv[3])
    except OSError as problem:
        sys.exit(problem.strerror)
