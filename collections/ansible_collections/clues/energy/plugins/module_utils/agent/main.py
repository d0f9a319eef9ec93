"""The command line of `clues-checkpoint`."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Sequence

from .errors import CheckpointError

USAGE = """usage: clues-checkpoint run [OPTIONS] -- COMMAND...   run a command so that it can be saved and continued
       clues-checkpoint list [--json]                 show your images"""
_VERBS = {"run": "client", "list": "listing"}
# Users' sudo rule names the first two, and the node role's the others, with no arguments.
_ROOT_VERBS = {"supervise": "helper", "list-own": "listing_own", "guard": "guard", "session": "session"}


def main(argv: Sequence[str]) -> int:
    verb, *rest = argv or [""]
    if verb in ("-h", "--help"):
        print(USAGE)
        return 0
    if verb in _ROOT_VERBS and os.geteuid() != 0:
        print(f"clues-checkpoint: {verb} is for root", file=sys.stderr)
        return 2
    if not (module := _VERBS.get(verb) or _ROOT_VERBS.get(verb)):
        print(USAGE, file=sys.stderr)
        return 2
    try:
        return int(importlib.import_module(f".{module}", __package__).main(rest))
    except CheckpointError as error:
        print(f"clues-checkpoint: {error}", file=sys.stderr)
        return 1
