"""The structured log: a line of JSON for each thing that a pass found or did. Its keys are public."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
from msgspec.structs import asdict

from clues_engine.model.site import SiteSettings
from clues_engine.model.state import Entry, PassResult


def write(settings: SiteSettings, token: str, entries: Sequence[Entry], result: PassResult) -> str | None:
    """A pass with no news writes nothing. Returns why the log cannot be written, if so."""
    if not settings.log_file or (result.ok and not entries):
        return None
    lines = []
    for entry in (*entries, Entry(at=result.at, node=None, event="pass", ok=result.ok, output=result.error)):
        fields = asdict(entry)
        moment = datetime.fromtimestamp(fields.pop("at"), UTC).isoformat(timespec="milliseconds")
        line = {"time": moment, "level": "info" if entry.ok else "error", "pass": token, **fields}
        lines.append(msgspec.json.encode(line | {"output": entry.output.encode(errors="replace").decode()}) + b"\n")
    try:
        # Opened for each pass, so that it can be rotated by renaming.
        with open(settings.log_file, "ab", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o640)) as file:
            file.write(b"".join(lines))
    except OSError as error:
        return f"cannot write to {settings.log_file}, the clues_log_file: {error.strerror}"
    return None
