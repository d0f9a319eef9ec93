"""The frames in which the two ends of a login talk: a kind, a length, and the data."""

from __future__ import annotations

import json
from typing import Any

# What the host sends first. A user's start-up files may print anything before it.
GREETING = b"\0clues-run\0"
TITLE = "clues-run"
CHUNK = 1 << 16
# So much input may be on its way, unread by the command. A signal never waits behind more.
WINDOW = 4 * CHUNK

# From the host. The first three are output, each named by a descriptor of the caller's.
TERMINAL, STDOUT, STDERR, READING, TAKEN, STOPPED, ENDED = range(7)
# To the host.
START, INPUT, SIGNAL, RESIZE, SHUT, BEAT = range(7, 13)


def frame(kind: int, data: bytes = b"") -> bytes:
    return bytes([kind]) + len(data).to_bytes(4, "big") + data


def message(kind: int, content: Any) -> bytes:
    return frame(kind, json.dumps(content).encode())


class Frames:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[tuple[int, bytes]]:
        """The frames that are whole by now."""
        buffer, whole = self._buffer, []
        buffer += data
        while len(buffer) >= 5 and len(buffer) >= (end := 5 + int.from_bytes(buffer[1:5], "big")):
            whole.append((buffer[0], bytes(buffer[5:end])))
            del buffer[:end]
        return whole


def as_text(data: bytes) -> str:
    """Arguments, names and variables are bytes, in whatever encoding. This passes them through JSON unchanged."""
    return data.decode("latin-1")


def as_bytes(text: str) -> bytes:
    return text.encode("latin-1")
