"""Signs of a workstation's owner, from the real who, logind and input layer."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from ansible_collections.clues.energy.plugins.module_utils.agent import owner

from tests.guest.guest import OWN_LOGIN
from tests.guest.machine import wait_for

DESKTOP = "-p PAMName=login -p User=alice -E XDG_SESSION_TYPE=x11 -E XDG_SESSION_CLASS=user"
LOGINS = "from agent.owner import logins; print(*(f'{user} {idle_s}' for user, idle_s in logins('clues')))"
WATCH = """
from agent.owner import Watch
from agent.processes import Processes
watch = Watch(900, 1000, "clues")
while True:
    print(watch.look(Processes()), flush=True)
    input()
"""


@pytest.fixture
def agent(guest):
    """The command that runs Python in the guest, with the agent's code at hand."""
    folder = Path(owner.__file__).parent
    archive = subprocess.check_output(["tar", "-c", "--exclude=__pycache__", "-C", folder.parent, folder.name])
    subprocess.run(guest.ssh("tar -x -C /run"), input=archive, check=True)
    return "cd /run && python3"


@contextmanager
def terminal_of(guest, user):
    shown = f"who | grep -q '^{user} '"
    with subprocess.Popen(guest.ssh("read line", "-tt", OWN_LOGIN, user=user), stdin=subprocess.PIPE) as login:
        try:
            wait_for(lambda: guest.succeeds(shown), f"{user}'s login")
            yield
        finally:
            login.terminate()
    wait_for(lambda: not guest.succeeds(shown), f"{user}'s logout")


@contextmanager
def desktop_of_alice(guest):
    """A session that logind takes for an X11 one. No display runs in it."""
    find = "loginctl list-sessions --no-legend | awk '$3 == \"alice\" {print $1}'"
    wait_for(lambda: not guest.run(find), "alice's earlier sessions to end")
    with guest.changed(
        f"systemd-run --collect --unit=desktop {DESKTOP} sleep infinity", "loginctl terminate-user alice"
    ):
        yield wait_for(lambda: guest.run(find), "the session")
    wait_for(lambda: not guest.run(find), "the session to end")


def test_user_at_a_terminal_keeps_the_guest_awake(guest):
    with terminal_of(guest, "alice"):
        guest.assert_refuses("alice is logged in", method="suspend", unless_owner=True)


def test_user_at_a_desktop_keeps_the_guest_awake(guest):
    with desktop_of_alice(guest):
        assert guest.run("who") == ""
        guest.assert_refuses("alice is logged in", method="suspend", unless_owner=True)


def test_our_own_remote_login_is_no_owner(guest):
    with terminal_of(guest, "clues"):
        assert guest.node_sleep(method="suspend", unless_owner=True, check=True)["msg"] == "ready to suspend"


def test_desktop_is_idle_from_when_it_tells_logind_so(guest, agent):
    with desktop_of_alice(guest) as session:
        assert guest.run(agent, stdin=LOGINS) == "alice 0"
        path = f"/org/freedesktop/login1/session/{session}"
        before = guest.run("date +%s")
        guest.run(f"busctl call org.freedesktop.login1 {path} org.freedesktop.login1.Session SetIdleHint b true")
        user, idle_s = guest.run(agent, stdin=LOGINS).split()
        assert user == "alice"
        assert 0 < float(idle_s) <= int(guest.run("date +%s")) + 1 - int(before)


def test_key_is_seen_by_the_watch(guest, agent):
    guest.run("cat > /run/watch.py", stdin=WATCH)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(guest.ssh(f"{agent} watch.py"), **pipes) as watch:

        def look():
            print(file=watch.stdin, flush=True)
            return watch.stdout.readline().strip()

        assert (watch.stdout.readline().strip(), look()) == ("None", "None")
        guest.machine.press_key()
        assert wait_for(lambda: look().removeprefix("None"), "the key") == "its keyboard or mouse is in use"
