"""What a pool has learned, as pages of plain data: MessagePack and little-endian numbers, never a pickle."""

from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct

from clues_engine.model.state import Pages
from clues_engine.power.forecast import format_1
from clues_engine.power.forecast.lessons import PAGE_ROWS, PAGES, ROW, Lessons
from clues_engine.power.forecast.policy import Memory

_HEAD = -1


class Watch(Struct):
    """What a pass must remember to tell the next what has happened."""

    at: float | None = None


class _Head(Struct):
    format: Literal[1, 2]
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
    return pages | {_HEAD: msgspec.msgpack.encode(_Head(2, memory, watch, lessons.written), enc_hook=_pack)}


def read_pages(pages: Pages) -> tuple[Memory | None, Lessons | None, Watch]:
    """Pages that make no sense are learned anew: a forecast is not worth a failed pass."""
    try:
        head = msgspec.msgpack.decode(pages[_HEAD], type=_Head, dec_hook=_unpack)
        lessons = Lessons(head.lessons_written)
        numbers = pages.keys() & range(PAGES)
        for page in numbers:
            rows = format_1.widen_rows(pages[page]) if head.format == 1 else np.frombuffer(pages[page], ROW)
            lessons.rows[page * PAGE_ROWS : (page + 1) * PAGE_ROWS] = rows
        if head.format == 1:
            format_1.widen_memory(head.memory)
            lessons.changed_pages.update(numbers)
    except (KeyError, IndexError, ValueError, msgspec.DecodeError):
        return None, None, Watch()
    return (head.memory, lessons, head.watch) if head.memory.network.is_sound() else (None, None, head.watch)
