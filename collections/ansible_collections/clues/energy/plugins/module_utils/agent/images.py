"""What is in the store. These need root, and raise CheckpointError."""

from __future__ import annotations

import os
import pwd
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from . import image_format, store
from .config import MB, Config
from .errors import CheckpointError

_NAME = re.compile(r"(\d+)-(\w+)-[\w-]+\.image(\.\w+\.partial)?")
_PATIENCE_S = 300
_ABANDONED_S = 600


def listing(config: Config, uid: int | None = None) -> list[dict[str, Any]]:
    """Each entry's `state` is ok, partial or corrupt, judged by its signed header and its length."""
    return [described for _, described in _scan(config, "" if uid is None else f"{uid}-")]


def prune(config: Config, keep_jobs: set[str], before: float, check: bool = False) -> list[dict[str, Any]]:
    """Remove what other jobs wrote before that time, and what dead transfers have left, and return it."""
    old = [
        each
        for entry, each in _scan(config, "")
        if (each["job"] not in keep_jobs and entry.written_at < before)
        or (each["state"] == "partial" and entry.written_at < min(before, time.time() - _ABANDONED_S))
    ]
    if old and not check:
        store.remove(config, [each["file"] for each in old], store.until(time.time() + _PATIENCE_S))
    return old


def probe(config: Config, size_mb: float, deadline: float) -> float:
    """Seconds to commit so much, by the way that an image takes."""
    identity = image_format.Identity(0, "probe", os.urandom(8).hex())
    began = time.monotonic()
    store.put(config, identity.file_name, _noise(int(size_mb * MB)), store.until(deadline), lambda _: None)
    seconds = time.monotonic() - began
    store.remove(config, [identity.file_name], store.until(max(deadline, time.time() + 5)))
    return seconds


def _noise(size: int) -> Iterator[bytes]:
    for start in range(0, size, MB):
        yield os.urandom(min(MB, size - start))


def _scan(config: Config, prefix: str) -> Iterator[tuple[store.Entry, dict[str, Any]]]:
    for entry in store.scan(config, prefix, store.until(time.time() + _PATIENCE_S)):
        if named := _NAME.fullmatch(entry.name):
            yield entry, _describe(entry, int(named[1]), named[2], bool(named[3]), config.key)


def _describe(entry: store.Entry, uid: int, job: str, partial: bool, key: bytes) -> dict[str, Any]:
    described = {"file": entry.name, "uid": uid, "user": _user(uid), "job": job, "size_mb": round(entry.size / MB, 3)}
    described |= {"name": "", "kind": "", "cpu_s": 0.0, "host": "", "created_at": entry.written_at}
    described["state"] = "partial" if partial else "corrupt"
    with suppress(CheckpointError):
        header = image_format.read_head(entry.head, key)
        if entry.name.startswith(header.identity.file_name):
            described |= {field: getattr(header, field) for field in ("name", "kind", "cpu_s", "host", "created_at")}
            if not partial and entry.size == image_format.size_of(header):
                described["state"] = "ok"
    return described


def _user(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
