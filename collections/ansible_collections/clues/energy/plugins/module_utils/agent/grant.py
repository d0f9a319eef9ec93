"""What the node role lets the controller's account have root do here. Anyone can read it, and only root write it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

from .errors import CheckpointError

PATH = Path("/etc/clues-node.json")
PROGRAM = Path("/usr/local/sbin/clues-node")
RUN_AGAIN = "run the role clues.energy.node again, with its node_key"


class Grant(NamedTuple):
    account: str
    sources: str = ""  # a digest of those of `clues-node`
    sleep: dict[str, Any] | None = None  # options of `node_sleep`, if the node stops itself
    lent_as: str | None = None  # a workstation's name in Slurm


def parse(text: str) -> Grant:
    """Another release may have written it. Raises ValueError."""
    try:
        return Grant(**{key: value for key, value in json.loads(text).items() if key in Grant._fields})
    except (AttributeError, TypeError):
        raise ValueError("it names no account") from None


def load() -> Grant | None:
    try:
        return parse(PATH.read_text())
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise CheckpointError(f"cannot read {PATH} ({error}); {RUN_AGAIN}") from None


def refusal_to_lend(granted: Grant, node: str) -> str | None:
    if granted.lent_as == node:
        return None
    return f"it was not set up as the workstation {node}; {RUN_AGAIN}"
