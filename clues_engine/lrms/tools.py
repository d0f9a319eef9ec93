"""Running a manager's own commands, here or on its head node."""

import getpass
import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from clues_engine.lrms import process
from clues_engine.lrms.output import Output
from clues_engine.model.errors import SchedulerError
from clues_engine.model.scheduler import SlurmAccess, ToolAccess, title

_NODE_NAME = re.compile(r"\w[\w.:\[\]@-]*", re.ASCII)
# Through ssh the whole command is one argument, which Linux limits to 128 KiB.
_NAMES_AT_ONCE = 400
_SSH_FAILED, _NOT_FOUND = 255, 127


class Tools:
    def __init__(self, access: ToolAccess, environment: Mapping[str, str] | None = None) -> None:
        """``environment`` is what the connector needs to get the output that it reads."""
        self.access = access
        self._environment = {**access.environment, "LC_ALL": "C", **(environment or {})}

    def run(self, *command: str) -> process.Finished:
        """Run a command, and leave its exit status to the caller."""
        access = self.access
        argv = [locate(access.manager, access, command[0], self._environment.get("PATH")), *command[1:]]
        if access.sudo:
            # If sudo may not keep these it refuses, which is better than an answer from another cluster.
            kept = ",".join(name for name in self._environment if name != "LC_ALL")
            argv = ["sudo", "-n", *([f"--preserve-env={kept}"] if kept else []), *argv]
        if access.login:
            argv = process.through(access.login, argv, self._environment)
        env = {**os.environ, **({} if access.login else self._environment)}
        return process.run(argv, env=env, timeout_s=access.timeout_s, label=_label(command))

    def output(self, *command: str) -> Output:
        """Run a command that must succeed."""
        return self.checked(command, self.run(*command))

    def checked(self, command: tuple[str, ...], done: process.Finished) -> Output:
        if done.status:
            raise SchedulerError(process.failure(_label(command), done) + hint(self.access.manager, self.access, done))
        return Output(f"the reply to `{_label(command)}`", done.stdout)

    def batches(self, names: Collection[str]) -> Iterator[list[str]]:
        """Names in lots that fit a command line, none of which can pass for an option or a pattern."""
        for name in names:
            if not _NODE_NAME.fullmatch(name):
                raise SchedulerError(f"{name!r} is not the name of one {title(self.access.manager)} node")
        ordered = sorted(set(names))
        return (ordered[start : start + _NAMES_AT_ONCE] for start in range(0, len(ordered), _NAMES_AT_ONCE))

    def account(self) -> str:
        """The user that the commands run as."""
        if self.access.sudo:
            return "root"
        if self.access.login:
            return Tools(replace(self.access, bin_dir=None)).output("id", "-un").text().strip()
        return getpass.getuser()


def locate(manager: str, access: SlurmAccess | ToolAccess, name: str, search_path: str | None = None) -> str:
    folder = access.bin_dir
    if access.login:
        return f"{folder}/{name}" if folder else name
    if path := shutil.which(name, path=folder or search_path):
        return path
    raise SchedulerError(
        f"{name} is not {f'in {folder}' if folder else 'on PATH'}; "
        f"set clues_{manager}_bin_dir to the folder that holds {title(manager)}'s commands"
    )


def hint(manager: str, access: SlurmAccess | ToolAccess, done: process.Finished) -> str:
    """The end of a failure's message, where sudo or ssh is at fault."""
    if done.stderr.startswith(b"sudo:"):
        return f"; check sudoers, or unset clues_{manager}_sudo"
    if access.login and done.status == _NOT_FOUND:
        return f"; set clues_{manager}_bin_dir to the commands' folder on the head node"
    if access.login and done.status == _SSH_FAILED:
        return f"; check that clues_{manager}_host can be logged in to with a key"
    return ""


def _label(command: tuple[str, ...]) -> str:
    words = [word if len(word) < 50 else f"{word[:40]}..." for word in command]
    return " ".join(words if len(words) <= 12 else [*words[:10], "..."])
