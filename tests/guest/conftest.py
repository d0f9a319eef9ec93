"""One guest for all of these tests. They are collected only for `make check-sleep`."""

import os
import socket
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.guest.card import Card
from tests.guest.guest import Guest
from tests.guest.image import cached_image
from tests.guest.machine import WAKING_MAC, Machine
from tests.support import need_programs

collect_ignore_glob = [] if os.environ.get("CLUES_GUEST") else ["test_*.py"]
_FIGURES = pytest.StashKey[list]()


def pytest_terminal_summary(terminalreporter, config):
    for line in config.stash.get(_FIGURES, []):
        terminalreporter.line(line)


@pytest.fixture(scope="session")
def installed_guest(pytestconfig):
    need_programs("qemu-system-x86_64", "qemu-img", "mmdebstrap", "ssh")
    image = cached_image()
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    # Not under tmp_path, as a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="clues-guest-") as name, pytest.MonkeyPatch.context() as patch:
        Path(name, "ansible.cfg").touch()
        for variable in [each for each in os.environ if each.startswith("ANSIBLE_")]:
            patch.delenv(variable)
        patch.setenv("ANSIBLE_CONFIG", f"{name}/ansible.cfg")
        patch.setenv("ANSIBLE_HOME", name)
        patch.setenv("ANSIBLE_PIPELINING", "true")
        patch.setenv("XDG_CACHE_HOME", name)
        guest = Guest(Machine.assemble(Path(name), image, port), image, port)
        try:
            started = time.monotonic()
            guest.machine.switch_on()
            guest.wait_for_login()
            pytestconfig.stash[_FIGURES] = [guest.versions(), f"first boot: {time.monotonic() - started:.1f} s"]
            yield guest
        finally:
            guest.machine.cut_power()


@pytest.fixture
def guest(installed_guest):
    """Awake, however the last test left it."""
    if installed_guest.machine.status() != "running":
        installed_guest.machine.switch_on()
        installed_guest.wait_for_login()
    installed_guest.assert_is_the_guest()
    installed_guest.wait_until_settled()
    yield installed_guest
    print((installed_guest.machine.folder / "console.log").read_text(errors="replace")[-2000:])


@pytest.fixture
def card(guest):
    with closing(Card(guest.machine, WAKING_MAC)) as card:
        yield card


@pytest.fixture
def timed(pytestconfig):
    """Times are printed at the end of the run, and never judged."""

    @contextmanager
    def timed(what):
        started = time.monotonic()
        yield
        pytestconfig.stash[_FIGURES].append(f"{what}: {time.monotonic() - started:.1f} s")

    return timed
