"""Running the collection's playbooks through ansible-runner, leaving nothing behind."""

import os
import sys
import sysconfig
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from clues_engine.control.hooks import AT_ONCE, PATIENCE_S
from clues_engine.control.work import Work
from clues_engine.model.errors import CluesError, InputError
from clues_engine.site.cache import ansible_environment
from clues_engine.site.source import COLLECTIONS, Source, memory_file

_PLAYBOOKS = COLLECTIONS / "ansible_collections" / "clues" / "energy" / "playbooks"
_FORKS = 32
# Most of a short run is imports. Looking for cycles among them, at the start and at the end, only costs time.
ANSIBLE_PLAYBOOK = """
import atexit, gc, sys
gc.set_threshold(200_000)
atexit.register(gc.freeze)
sys.argv[0] = "ansible-playbook"
from ansible.cli.playbook import main
main()
"""
# What a site's ansible.cfg may hold for its own playbooks, and would hide our results or leave passwords on disk.
_OVERRIDES = {
    "ANSIBLE_NO_LOG": "false",
    "ANSIBLE_KEEP_REMOTE_FILES": "false",
    "ANSIBLE_TASK_TIMEOUT": "0",
    "ANSIBLE_NOCOLOR": "true",
    "ANSIBLE_FORCE_COLOR": "false",
}
_BASE_TIMEOUT_S = 600
_CHECKS_KEYS = "ANSIBLE_HOST_KEY_CHECKING"
# The runner gives ssh a terminal, on which it would wait for an answer.
_UNKNOWN_HOST = r"continue connecting \(yes/no"


def act(source: Source, work: Work) -> None:
    # The controller's work is one task on any one host. Ansible spends time on every host that a play names.
    names = work.actions.needing_ansible()
    logins = {name for name in names if work.hosts[name].stops_itself or name in work.actions.check}
    hooked = sum(bool(host.hooks) for host in work.hosts.values())
    hooks_s = PATIENCE_S + (1 + 3 * -(-hooked // AT_ONCE)) * work.settings.hook_timeout_s if hooked else 0
    run_playbook("_act.yml", source, work, logins or {min(names)}, hooks_s)


def run_playbook(
    name: str, source: Source, work: Work, hosts: Collection[str], more_s: float = 0
) -> list[dict[str, Any]]:
    """Run one playbook on these hosts, and return what its tasks said. Raises the cause if it fails."""
    import ansible_runner

    replies: list[dict[str, Any]] = []
    failures: list[dict[str, Any]] = []
    output: list[str] = []

    def on_event(event: dict[str, Any]) -> bool:
        data = event.get("event_data") or {}
        if event.get("event") == "runner_on_ok":
            replies.append(data.get("res") or {})
        elif event.get("event") in ("runner_on_failed", "runner_item_on_failed", "runner_on_unreachable"):
            failures.append(data.get("res") or {})
        elif event.get("stdout"):
            output.append(event["stdout"])
        return False  # Keeps the event off the disk.

    with _private_folder() as folder:
        work.write(folder / "work.json")
        (folder / "limit").write_text("\n".join(sorted(hosts)) + "\n")
        arguments = [*source.ansible_arguments(), f"--limit=@{folder / 'limit'}", f"--forks={_FORKS}"]
        runner = ansible_runner.interface.init_runner(
            private_data_dir=str(folder),
            project_dir=str(Path.cwd()),  # so that ansible.cfg and relative paths mean what they do to the user
            ident="pass",
            playbook=str(_PLAYBOOKS / name),
            extravars={"_clues_work": str(folder / "work.json")},
            envvars=_environment(),
            timeout=int(_BASE_TIMEOUT_S + more_s + len(work.hosts) * work.settings.power_timeout_s / 4),
            settings={"pexpect_timeout": 1, "suppress_output_file": True},
            suppress_env_files=True,
            passwords={_UNKNOWN_HOST: "no"},
            event_handler=on_event,
            cancel_callback=lambda: False,  # Without one, the runner takes over our signal handlers.
            quiet=True,
        )
        # Cron's PATH does not lead to this environment's ansible-playbook.
        runner.config.command[:1] = [sys.executable, "-P", "-c", ANSIBLE_PLAYBOOK, *arguments]
        # The runner would turn the checking of host keys off, whatever ansible.cfg says.
        if _CHECKS_KEYS not in os.environ:
            del runner.config.env[_CHECKS_KEYS]
        status, exit_code = runner.run()
    if status != "successful" or failures:
        raise _failure(status, exit_code, failures, output)
    if not replies:
        raise CluesError("ansible-playbook ran none of our tasks; check what ansible.cfg skips")
    return replies


@contextmanager
def _private_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="clues-") as name, memory_file(b"") as nowhere:
        artifacts = Path(name, "artifacts", "pass")
        artifacts.mkdir(parents=True)
        # The runner saves the whole environment, which may hold passwords, under this name.
        (artifacts / "command").symlink_to(nowhere)
        yield Path(name)


def _environment() -> dict[str, str]:
    path = os.pathsep.join([os.environ.get("PATH") or os.defpath, sysconfig.get_path("scripts")])
    return ansible_environment() | _OVERRIDES | {"PATH": path}


def _failure(status: str, exit_code: int, failures: list[dict[str, Any]], output: list[str]) -> CluesError:
    if failures:
        message = str(failures[0].get("msg"))
        return InputError(message) if failures[0].get("bad_input") else CluesError(message)
    if status == "timeout":
        return CluesError("the playbook did not finish in time and was ended; the next pass carries on")
    # Only the error's own line: Ansible follows it with an excerpt of the source, which may show a password.
    lines = [line.strip() for chunk in output for line in chunk.splitlines() if line.strip()]
    cause = next((line for line in lines if "ERROR" in line), lines[-1] if lines else "it printed nothing")
    return CluesError(f"ansible-playbook failed (exit {exit_code}): {cause}")
