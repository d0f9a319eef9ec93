"""The root side of `clues-checkpoint list`: the images of whoever called sudo."""

from __future__ import annotations

import json
import os

from . import config, images


def main(_: list[str]) -> int:
    print(json.dumps(images.listing(config.load(), int(os.environ.get("SUDO_UID", 0)))))
    return 0
