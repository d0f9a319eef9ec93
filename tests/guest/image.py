"""The guest's files, built once for each recipe and kept outside the checkout."""

import hashlib
import os
import subprocess
from pathlib import Path

RECIPE = Path(__file__).with_name("build-image.sh")


def cached_image():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "clues-guest")
    image = cache / hashlib.sha256(RECIPE.read_bytes() + Path("/etc/os-release").read_bytes()).hexdigest()[:12]
    if not image.exists():
        cache.mkdir(parents=True, exist_ok=True)
        subprocess.run(["nice", "-n", "10", RECIPE, image], check=True)
    return image
