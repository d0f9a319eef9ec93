"""A command that is run elsewhere cannot tell, and nor can its caller."""

import os
import signal
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from clues_engine.sharing import HostLostError
from tests.integration.sharing.local import member
from tests.support import eventually, is_alive, stretched
from tests.terminal import Terminal

AWKWARD = [b"", b" ", b"'", b'"', b"$(id)", b"`id`", b"\\", b"\n", b"*", b"-n", b"--", b"{{ 1 }}", b"\xff\xfe", b"!!"]
WORDS = st.one_of(st.sampled_from(AWKWARD), st.binary(max_size=40).map(lambda word: word.replace(b"\0", b"")))
NAMES = st.binary(min_size=1, max_size=8).filter(lambda name: not {0, ord("=")} & set(name))


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(st.lists(WORDS, max_size=30), st.dictionaries(NAMES, WORDS, max_size=10), st.binary(max_size=100))
def test_any_arguments_variables_and_input_arrive_byte_for_byte(site, fake_ssh, words, variables, data):
    site.publish(member("far", is_local=False))
    script = "/bin/cat /proc/$$/cmdline; /bin/cat /proc/$$/environ >&2; /bin/cat; :"
    argv = [b"/bin/sh", b"-c", script.encode(), *words]
    env = {os.fsdecode(name): os.fsdecode(value) for name, value in variables.items()}
    done = site.network.run(argv, env=env, input=data, capture_output=True)
    assert done.stdout == b"".join(word + b"\0" for word in argv) + data
    assert done.stderr == b"".join(name + b"=" + value + b"\0" for name, value in variables.items())
    assert script not in fake_ssh.read_text()


def test_directory_umask_environment_and_exit_status_carry_over(site, tmp_path):
    (folder := tmp_path / "it's $odd").mkdir()
    environment = {"CLUES_PUBLIC_DIR": str(site.desk.path), "XDG_CACHE_HOME": str(tmp_path / "cache"), "A": "b\nc"}
    script = "pwd; umask; /bin/cat /proc/$$/environ >&2; exit 255"
    done = site.clues("run", "/bin/sh", "-c", script, cwd=folder, umask=0o027, env=environment)
    assert (done.returncode, done.stdout.decode()) == (255, f"{folder}\n0027\n")
    assert done.stderr.decode().split("\0")[:-1] == [f"{name}={value}" for name, value in environment.items()]


def test_much_data_passes_both_ways_and_one_pipe_keeps_output_in_order(site):
    data = os.urandom(5 << 20)
    assert site.clues("run", "cat", input=data).stdout == data
    script = "for n in $(seq 200); do echo $n; echo $n >&2; done"
    mixed = site.clues("run", "sh", "-c", script, stderr=subprocess.STDOUT).stdout
    assert mixed.split() == [b"%d" % number for number in range(1, 201) for _ in "12"]


@pytest.mark.parametrize(("command", "status"), [("no-such-command", 127), ("/etc/passwd", 126), ("./bare", 7)])
def test_command_that_cannot_start_exits_as_in_a_shell(site, tmp_path, command, status):
    (tmp_path / "bare").write_text("exit 7")
    (tmp_path / "bare").chmod(0o755)
    done = site.network.run([command], cwd=tmp_path, capture_output=True)
    assert done.returncode == status and (status == 7 or command.encode() in done.stderr)


def test_reader_that_leaves_ends_the_command_by_sigpipe(site):
    with site.start("run", "yes") as run:
        run.stdout.read(10)
        run.stdout.close()
        assert (run.wait(30), run.stderr.read()) == (-signal.SIGPIPE, b"")


def test_output_that_cannot_be_written_is_a_failure(site):
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        done = site.network.run(["echo", "lost"], stdin=None, stdout=full)
    assert done.returncode == 1 and "No space left" in done.note


def test_signal_reaches_a_command_that_reads_nothing_and_may_be_survived(site):
    script = "trap 'echo usr1' USR1; trap 'exit 9' TERM; echo up; while :; do sleep 0.05; done"
    with open("/dev/zero", "rb") as endless, site.start("run", "sh", "-c", script, stdin=endless) as run:  # noqa: PTH123
        assert run.stdout.readline() == b"up\n"
        run.send_signal(signal.SIGUSR1)
        assert run.stdout.readline() == b"usr1\n"
        run.terminate()
        assert run.wait(30) == 9


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_interrupt_leaves_nothing_running_not_even_a_daemon(site, number):
    script = "(setsid sleep 600 >/dev/null 2>&1 & echo $!); echo $$; exec sleep 600"
    with site.start("run", "sh", "-c", script, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as run:
        pids = [run.stdout.readline(), run.stdout.readline()]
        assert all(map(is_alive, pids))
        run.send_signal(number)
        assert run.wait(30) == -number
    if number == signal.SIGKILL:
        eventually(lambda: not any(map(is_alive, pids)))
    else:
        assert not any(map(is_alive, pids)) and not site.claims()


def test_command_ends_when_its_caller_falls_silent(site):
    site.publish(member("a"), silence_timeout_s=stretched(1))
    with site.start("run", "sh", "-c", "echo $$; exec sleep 600") as run:
        pid = run.stdout.readline()
        run.send_signal(signal.SIGSTOP)
        eventually(lambda: not is_alive(pid))
        run.send_signal(signal.SIGCONT)
        assert run.wait(30) == 255


def test_command_whose_host_is_lost_is_reported_and_not_run_again(site, tmp_path):
    with pytest.raises(HostLostError, match="was not run again"):
        site.network.run(["sh", "-c", "echo once >> ran; kill -9 $PPID"], cwd=tmp_path, stdin=None)
    assert (tmp_path / "ran").read_text() == "once\n"


def test_terminal_with_its_size_keys_and_job_control_carries_over(site):
    with Terminal(["bash", "--norc", "-i"], cwd=site.folder, env=os.environ | {"PS1": "> "}) as terminal:
        terminal.resize(31, 97)
        script = "test -t 0 -a -t 1 -a -t 2 && stty size; read x; stty size; echo got:$x; exec sed s/^/got:/"
        terminal.type(f"stty -g > before; {' '.join(site.argv('run'))} sh -c '{script}'\n")
        terminal.expect("31 97")
        terminal.resize(40, 120)
        terminal.type("\x1a")
        terminal.expect("Stopped")
        terminal.type("fg\n")
        terminal.wait_until_raw()
        terminal.type("one\n")
        terminal.expect("40 120\r\ngot:one")
        terminal.type("two\n")
        terminal.expect("got:two")
        terminal.type("\x03")
        terminal.expect("> ")
        terminal.type("echo status=$? $(stty -g | cmp - before && echo same)\n")
        terminal.expect("status=130 same")


def test_terminal_can_be_had_without_one(site):
    done = site.network.run(["sh", "-c", "test -t 1 && cat"], input=b"typed\n", terminal=True, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"typed\r\ntyped\r\n")
