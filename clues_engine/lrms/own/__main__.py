"""Runs an entry point as if it were a program, so that it can be timed out and cannot disturb the pass."""

import json
import sys
from contextlib import redirect_stdout
from importlib.metadata import entry_points

from clues_engine.model.scheduler import ENTRY_POINTS

if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        reply = entry_points(group=ENTRY_POINTS)[sys.argv[1]].load()(json.load(sys.stdin))
    json.dump(reply, sys.stdout)
