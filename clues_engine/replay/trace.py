"""Reading a trace from a file, in either format, plain or gzipped."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import TextIO

from clues_engine.model.errors import InputError
from clues_engine.replay import sacct, swf
from clues_engine.replay.jobs import RowError, Skip, Trace

MAX_ROWS = 10_000_000
_LONGEST_LINE = 1_000_000
_COUNTED_FROM = 100_000
_NO_ROW = re.compile(r"\n[^\S\n]*(?=[;\n])")
_GZIP_MAGIC = b"\x1f\x8b"
_SKIP_WORDS = {
    Skip.STEP: "job steps",
    Skip.UNFINISHED: "unfinished",
    Skip.NEVER_RAN: "with no run time",
    Skip.NO_SUBMIT_TIME: "with no submit time",
    Skip.NO_SIZE: "with no processors",
    Skip.TOO_WIDE: "wider than the cluster",
}


def read_trace(path: Path) -> Trace:
    """The finished jobs of an SWF or `sacct -P` file, in order of submission. There is at least one."""
    lines = _Lines(path)
    try:
        with _opened(path) as text:
            trace = _read(lines.of(text))
    except RowError as error:
        raise InputError(f"{path}, line {lines.number}: {error}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path}, line {lines.number + 1}: the gzip data is cut or damaged; copy it again") from None
    except OSError as error:
        raise InputError(f"the trace {path} cannot be read: {error.strerror}") from None
    if not trace.jobs:
        found = f"only rows to skip ({describe_skipped(trace.skipped)})" if trace.skipped else "no jobs"
        raise InputError(f"{path} holds {found}; give an SWF file, or the output of `{sacct.COMMAND}`")
    trace.jobs.sort(key=attrgetter("submit"))
    return trace


def describe_skipped(skipped: Mapping[Skip, int]) -> str:
    return ", ".join(f"{skipped[why]:,} {words}" for why, words in _SKIP_WORDS.items() if skipped.get(why))


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    with path.open("rb") as file:
        data = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
        with io.TextIOWrapper(data, encoding="utf-8-sig", errors="replace") as text:
            yield text


def _has_too_many_rows(path: Path) -> bool:
    """Counting is far quicker than reading, and takes no memory. Damage is left for the reading to report."""
    rows = 0
    with suppress(EOFError, zlib.error, OSError), _opened(path) as text:
        while rows <= MAX_ROWS and (lines := text.read(_LONGEST_LINE) + text.readline(_LONGEST_LINE)):
            rows += lines.count("\n") - len(_NO_ROW.findall("\n" + lines))
    return rows > MAX_ROWS


def _read(lines: Iterator[str]) -> Trace:
    comments: list[str] = []
    for line in lines:
        if not line.lstrip().startswith(swf.COMMENT_MARKS):
            delimiter = sacct.delimiter_of(line)
            return sacct.read(line, lines, delimiter) if delimiter else swf.read(chain(comments, [line], lines))
        comments.append(line)
    return Trace()


class _Lines:
    """Hands out the lines that are not blank, and remembers where it is, for messages."""

    def __init__(self, path: Path) -> None:
        self._path, self.number = path, 0

    def of(self, text: TextIO) -> Iterator[str]:
        rows = 0
        while line := text.readline(_LONGEST_LINE):
            self.number += 1
            if "\0" in line or len(line) == _LONGEST_LINE:
                raise RowError("this is not lines of UTF-8 text; give an SWF or `sacct -P` file, plain or gzipped")
            if bare := line.strip():
                rows += bare[0] != ";"
                is_time_to_count = rows == _COUNTED_FROM and bare[0] != ";" and self._path.is_file()
                if rows > MAX_ROWS or (is_time_to_count and _has_too_many_rows(self._path)):
                    raise RowError(f"a trace may have {MAX_ROWS:,} rows at most; replay a shorter period")
                yield line.rstrip("\n")
