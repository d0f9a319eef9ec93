"""`clues-checkpoint list`."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import time
from typing import Any

from . import config, images
from .client import helper_command
from .errors import CheckpointError


def visible() -> list[dict[str, Any]]:
    """All images for root, and their own for anyone else."""
    if os.geteuid() == 0:
        return images.listing(config.load())
    done = subprocess.run(helper_command("list-own"), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise CheckpointError(done.stderr.strip().removeprefix("clues-checkpoint: "))
    return list(json.loads(done.stdout))


def _row(image: dict[str, Any]) -> list[str]:
    name = "".join(each if each.isprintable() else "?" for each in image["name"])
    kind = image["kind"] if image["state"] == "ok" else image["state"]
    made = time.strftime("%Y-%m-%d %H:%M", time.localtime(image["created_at"]))
    return [image["job"], image["user"], name, kind, f"{image['size_mb']:.1f}", f"{image['cpu_s']:.0f}", made]


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="clues-checkpoint list", description="Show your images; root sees all.")
    parser.add_argument("--json", action="store_true", help="print JSON")
    as_json = parser.parse_args(argv).json
    found = visible()
    if as_json or not found:
        print(json.dumps(found, indent=2) if as_json else "No images.")
        return 0
    rows = [["JOB", "USER", "NAME", "KIND", "MB", "CPU S", "MADE"], *map(_row, found)]
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    return 0
