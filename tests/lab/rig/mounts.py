"""The head's view of the file system, which every node inherits."""

import os
import shlex
import shutil
import stat
import sys
from pathlib import Path

from . import kernel
from .spec import CHECKOUT, LAB_PATH, RIG

POWER_COMMANDS = ("systemctl", "poweroff", "shutdown", "reboot", "halt")


def isolate(layout):
    # First of all: otherwise the mounts below could spread to the machine.
    kernel.mount("none", "/", flags=kernel.RECURSIVE | kernel.PRIVATE)
    kernel.mount("proc", "/proc", "proc")
    kernel.mount("sysfs", "/sys", "sysfs", kernel.READ_ONLY)
    for path in (layout.top, CHECKOUT, sys.prefix, sys.base_prefix, sys.executable):
        _open_the_way_to(Path(path))
    for path in ("/sys/power", "/run", "/var/log", "/var/spool", "/var/lib/sudo"):
        if Path(path).is_dir():
            kernel.mount("tmpfs", path, "tmpfs", options="mode=755")
    kernel.mount("tmpfs", "/dev/shm", "tmpfs")
    make_private("/usr/local")
    _replace_settings(layout)
    _replace_power_commands(layout)


def stand_in_script(layout, command):
    argv = [sys.executable, "-IS", str(RIG / "commands.py"), str(layout.control_socket), command]
    return f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n'


def _open_the_way_to(path):
    """Let lab users through closed directories, such as root's home, by covering each with an open twin."""
    for spelling in (path, path.resolve()):
        for directory in (*reversed(spelling.parents), spelling):
            if directory.is_dir() and not directory.stat().st_mode & stat.S_IXOTH:
                _cover_with_open_twin(directory)


def _cover_with_open_twin(directory):
    descriptor = os.open(directory, os.O_RDONLY)
    kernel.mount("tmpfs", directory, "tmpfs", options="mode=755")
    for entry in Path(f"/proc/self/fd/{descriptor}").iterdir():
        twin = directory / entry.name
        if entry.is_symlink():
            twin.symlink_to(entry.readlink())
            continue
        if entry.is_dir():
            twin.mkdir()
        else:
            twin.touch()
        kernel.mount(entry, twin, flags=kernel.BIND | kernel.RECURSIVE)
    os.close(descriptor)


def make_private(directory):
    """From here on, changes to the directory stay in the lab's memory."""
    layer = Path("/run/layers", str(directory).replace("/", "-"))
    for part in ("upper", "work"):
        (layer / part).mkdir(parents=True)
    kernel.mount(
        "overlay", directory, "overlay", options=f"lowerdir={directory},upperdir={layer}/upper,workdir={layer}/work"
    )


def _put(path, text, mode):
    # Writing through a link would change its target, which may lie outside the private layer.
    path.unlink(missing_ok=True)
    path.write_text(text)
    path.chmod(mode)


def _replace_settings(layout):
    make_private("/etc")
    source = layout.etc / "system"
    for file in source.rglob("*"):
        if file.is_file():
            _put("/etc" / file.relative_to(source), file.read_text(), stat.S_IMODE(file.stat().st_mode))
    # The machine's own rules and checkpoint settings have no place in the lab.
    for folder in ("/etc/sudoers.d", "/etc/clues-checkpoint"):
        shutil.rmtree(folder, ignore_errors=True)
    Path("/etc/sudoers.d").mkdir()
    # Slurm's built-in path, for commands that sudo has stripped of their environment.
    built_in = Path("/etc/slurm")
    if built_in.is_symlink():
        built_in.unlink()
    shutil.rmtree(built_in, ignore_errors=True)
    built_in.symlink_to(layout.slurm_conf.parent)


def _replace_power_commands(layout):
    found = [Path(directory, name) for directory in LAB_PATH.split(":") for name in POWER_COMMANDS]
    places = {path.parent.resolve() / path.name for path in found if os.path.lexists(path)}
    # Also where Debian has them, for machines that have none.
    places |= {Path("/usr/bin" if name == "systemctl" else "/usr/sbin", name) for name in POWER_COMMANDS}
    for directory in {place.parent for place in places}:
        make_private(directory)
    for place in places:
        _put(place, stand_in_script(layout, place.name), 0o755)
    # Each node binds its stand-in over the real ethtool.
    _put(layout.run / "ethtool", stand_in_script(layout, "ethtool"), 0o755)
