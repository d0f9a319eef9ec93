"""A lab in which CLUES can be installed from nothing. All that is written stays in the lab's memory."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.lab.rig.spec import CHECKOUT, SYSTEM_PATH

_PRIVATE = "from tests.lab.rig.mounts import make_private; make_private('/opt'); make_private('/var/lib')"
# Without the tests' own environment, where `clues` is installed already.
BARE_PATH = f"{Path(sys.base_prefix, 'bin')}:{SYSTEM_PATH}"


def make_room(lab):
    """Nodes see this only if they boot afterwards."""
    lab.run(sys.executable, "-c", _PRIVATE, cwd=CHECKOUT)
    # No daemon runs, as it would start this machine's own jobs. Tests play the entry themselves.
    lab.run("sh", "-c", "mkdir -p /etc/cron.d /usr/local/sbin && ln -sf /bin/false /usr/local/sbin/cron")


def clone(lab):
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.run(listing, cwd=CHECKOUT, capture_output=True, text=True, check=True).stdout.split("\0"):
        if name and os.path.lexists(CHECKOUT / name):
            (lab.dir / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, lab.dir / "clone" / name, follow_symlinks=False)
    return lab.dir / "clone"


def offline_pip(lab):
    """The lab has no network, so pip gets a folder of wheels. CLUES_WHEELS names one that is kept between runs."""
    folder = Path(os.environ.get("CLUES_WHEELS") or lab.dir / "wheels")
    if not folder.is_dir():
        wanted = [f"{CHECKOUT}[postgresql]", "hatchling"]
        subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", f"--wheel-dir={folder}", *wanted], check=True)
    for own in folder.glob("clues_engine-*"):
        own.unlink()
    lab.run("tee", "/etc/pip.conf", input=f"[global]\nno-index = true\nfind-links = {folder}\n")
