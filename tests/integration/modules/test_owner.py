"""Signs of a workstation's owner. Input devices are named pipes here, and `who` and `loginctl` are stand-ins."""

import os
import struct
import time

import pytest
from ansible_collections.clues.energy.plugins.module_utils.agent import owner
from ansible_collections.clues.energy.plugins.module_utils.agent.processes import Process, Processes

READ_ALL = f"{Processes.__module__}._read_all"


@pytest.fixture
def says(tmp_path, monkeypatch):
    monkeypatch.setattr(owner, "INPUT_DEVICES", tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def write(who="", session=""):
        listing = 'echo " c2 1000 ana seat0"' if session else ":"
        scripts = {"who": f"printf '{who}'", "loginctl": f"[ $1 = list-sessions ] && {listing} || printf '{session}'"}
        for name, script in scripts.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)

    write()
    return write


def processes(*rows):
    """Each row is a pid, its parent, its uid, its CPU seconds, and a slurmstepd's job."""
    found = Processes.__new__(Processes)
    found.by_pid = {pid: Process(pid, parent, uid, "R", cpu_s, 0, 1, job) for pid, parent, uid, cpu_s, job in rows}
    return found


def look():
    return owner.Watch(900, 0.3, "clues").look(processes())


def terminal(folder, idle_s):
    (folder / "tty").touch()
    os.utime(folder / "tty", (time.time() - idle_s, 0))
    return f"..{folder}/tty"


def test_host_with_a_run_on_it_is_not_slept(monkeypatch):
    run = Process(7, 1, 1000, "S", 0, 0, 0, None, is_run=True)
    monkeypatch.setattr(READ_ALL, lambda: [run])
    assert "clues run" in owner.against_sleep(0.3)


def test_idle_login_allows_lending_and_still_forbids_sleep(says, tmp_path, monkeypatch):
    monkeypatch.setattr(READ_ALL, list)
    says(who=f"ana {terminal(tmp_path, 1000)} 2026-12-24 09:00\\n")
    assert look() is None and owner.against_sleep(0.3) == "ana is logged in"
    terminal(tmp_path, 800)
    assert look() == "ana is using it"


@pytest.mark.parametrize(("origin", "found"), [("(10.0.0.1)", None), ("(:0)", "clues is using it")])
def test_our_own_account_counts_only_at_the_desk(says, tmp_path, origin, found):
    says(who=f"clues {terminal(tmp_path, 0)} 2026-12-24 09:00 {origin}\\n")
    assert look() == found


@pytest.mark.parametrize(
    ("fields", "is_there"),
    [
        ("Class=user\\nIdleHint=no", True),
        ("Class=user\\nIdleHint=yes\\nIdleSinceHint=1", False),
        ("Class=greeter\\nIdleHint=no", False),
    ],
)
def test_desktop_counts_until_it_says_that_it_is_idle(says, fields, is_there):
    says(session=f"Name=ana\\nType=wayland\\n{fields}\\n")
    assert bool(look()) is is_there


def test_key_counts_and_an_accelerometer_does_not(says, tmp_path):
    os.mkfifo(tmp_path / "event3")
    watch = owner.Watch(900, 0.3, "clues")
    assert watch.look(processes()) is None
    with (tmp_path / "event3").open("wb", buffering=0) as device:
        device.write(struct.pack("llHHi", 0, 0, 3, 0, 5))
        assert watch.look(processes()) is None
        device.write(struct.pack("llHHi", 0, 0, 1, 30, 1))
        assert watch.look(processes()) == "its keyboard or mouse is in use"
    watch.close()


@pytest.mark.parametrize(("parent", "uid", "is_there"), [(1, 1500, True), (10, 1500, False), (1, 0, False)])
def test_only_peoples_load_outside_slurm_counts(says, monkeypatch, parent, uid, is_there):
    watch, found = owner.Watch(900, 0.3, "clues"), []
    for second in range(0, 90, 10):
        monkeypatch.setattr(time, "monotonic", lambda second=second: second)
        found.append(watch.look(processes((10, 1, 0, 0, "7"), (11, parent, uid, 500 + second / 2, None))))
    assert found[:6] == [None] * 6 and (found[-1] == "programs outside Slurm keep 0.5 CPUs busy") is is_there
