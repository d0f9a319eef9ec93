"""The bytes of an image, as docs/checkpoints.md describes them. Every later release must read version 1."""

from __future__ import annotations

import hashlib
import hmac
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .errors import CheckpointError

MAGIC = b"CLUES-IMAGE 1\n"
_LONGEST_HEAD = 1 << 22
_SIGNATURE_BYTES = 65
_BLOCK = 1 << 17
_PART = re.compile(r"\w[\w.-]*")


class Identity(NamedTuple):
    uid: int
    job: str
    key: str

    @property
    def file_name(self) -> str:
        return f"{self.uid}-{self.job}-{self.key}.image"


class Header(NamedTuple):
    uid: int
    job: str
    key: str
    name: str
    kind: str  # criu, application or finished
    created_at: float
    host: str
    cpu_s: float
    details: dict[str, Any]
    parts: dict[str, int]  # sizes, in the order of the body

    @property
    def identity(self) -> Identity:
        return Identity(self.uid, self.job, self.key)


def _sign(key: bytes, purpose: bytes, data: bytes) -> bytes:
    return hmac.new(key, purpose + data, "sha256").hexdigest().encode() + b"\n"


def _head(header: Header, key: bytes) -> bytes:
    text = MAGIC + json.dumps(header._asdict()).encode() + b"\n"
    return text + _sign(key, b"head", text)


def size_of(header: Header) -> int:
    return len(_head(header, b"")) + sum(header.parts.values()) + _SIGNATURE_BYTES


def pack(header: Header, key: bytes, paths: Mapping[str, Path]) -> Iterator[bytes]:
    head = _head(header, key)
    digest = hashlib.sha256(head)
    yield head
    for name, left in header.parts.items():
        with os.fdopen(os.open(paths[name], os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            while left:
                if not (block := file.read(min(left, _BLOCK))):
                    raise CheckpointError(f"the image's part {name} shrank as it was sent")
                digest.update(block)
                left -= len(block)
                yield block
    yield _sign(key, b"whole", digest.digest())


def read_head(head: bytes, key: bytes) -> Header:
    if not head.startswith(MAGIC):
        newer = re.match(rb"CLUES-IMAGE \d+\n", head)
        raise CheckpointError("the image is from a newer release" if newer else "the image is corrupt")
    text, signature = head[:-_SIGNATURE_BYTES], head[-_SIGNATURE_BYTES:]
    if not hmac.compare_digest(signature, _sign(key, b"head", text)):
        raise CheckpointError("the image is corrupt, or was not signed with this site's key")
    fields = json.loads(text[len(MAGIC) :])
    return Header(**{name: fields[name] for name in Header._fields})


class _Blocks(io.RawIOBase):
    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks, self._rest = iter(blocks), b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._rest or next(self._blocks, b"")
        count = min(len(block), len(buffer))
        buffer[:count], self._rest = block[:count], block[count:]
        return count


def unpack(blocks: Iterable[bytes], key: bytes, expected: Identity, folder: Path) -> Header:
    """Write the parts into a folder that only root can enter. They may be used only if this returns."""
    source = io.BufferedReader(_Blocks(blocks), _BLOCK)
    head = b"".join(source.readline(_LONGEST_HEAD) for _ in range(3))
    header = read_head(head, key)
    if header.identity != expected:
        raise CheckpointError("the image belongs to another user, job or command")
    digest = hashlib.sha256(head)
    for name, left in header.parts.items():
        if not _PART.fullmatch(name):
            raise CheckpointError("the image is corrupt")
        with (folder / name).open("xb") as file:
            while left:
                if not (block := source.read(min(left, _BLOCK))):
                    raise CheckpointError("the image is incomplete")
                digest.update(block)
                left -= file.write(block)
    if not hmac.compare_digest(source.read(_SIGNATURE_BYTES + 1), _sign(key, b"whole", digest.digest())):
        raise CheckpointError("the image is corrupt, or has been altered")
    return header
