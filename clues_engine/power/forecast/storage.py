"""What a pool has learned, as pages of plain data: MessagePack and little-endian numbers, never a pickle."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, field

from clues_engine.model.state import Pages
from clues_engine.power.forecast.lessons import PAGE_ROWS, PAGES, ROW, Lessons
from clues_engine.power.forecast.policy import Memory

_HEAD = -1


class Watch(Struct):
    """What a pass must remember to tell the next what has happened."""

    at: float | None = None
    blocked_since: dict[str, float] = field(default_factory=dict)  # jobs, or arrays, that waited for a boot


class _Head(Struct, tag=1, tag_field="format"):
    memory: Memory
    watch: Watch
    lessons_written: int


def _pack(array: object) -> tuple[tuple[int, ...], bytes]:
    assert isinstance(array, np.ndarray)
    return array.shape, array.astype("<f4").tobytes()


def _unpack(_: type, packed: Any) -> np.ndarray:
    shape, data = packed
    return np.frombuffer(data, "<f4").astype(np.float32).reshape(shape)


def changed_pages(memory: Memory, lessons: Lessons, watch: Watch) -> Pages:
    pages = {page: lessons.rows[page * PAGE_ROWS : (page + 1) * PAGE_ROWS].tobytes() for page in lessons.changed_pages}
    return pages | {_HEAD: msgspec.msgpack.encode(_Head(memory, watch, lessons.written), enc_hook=_pack)}


def read_pages(pages: Pages) -> tuple[Memory | None, Lessons | None, Watch]:
    """Pages that make no sense are learned anew: a forecast is not worth a failed pass."""
    try:
        head = msgspec.msgpack.decode(pages[_HEAD], type=_Head, dec_hook=_unpack)
        lessons = Lessons(head.lessons_written)
        for page in pages.keys() & range(PAGES):
            lessons.rows[page * PAGE_ROWS : (page + 1) * PAGE_ROWS] = np.frombuffer(pages[page], ROW)
    except (KeyError, ValueError, msgspec.DecodeError):
        return None, None, Watch()
    sound = np.isfinite(head.memory.network.weights).all()
    return (head.memory, lessons, head.watch) if sound else (None, None, head.watch)
