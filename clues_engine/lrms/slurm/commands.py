"""Running Slurm's own commands, so that nothing in the caller's environment changes what they print."""

import os
import pwd
import re
from collections.abc import Callable
from typing import TypeVar

from clues_engine.lrms import process
from clues_engine.lrms.output import Garbled
from clues_engine.lrms.slurm.values import decode
from clues_engine.lrms.tools import hint, locate
from clues_engine.model.errors import SchedulerError
from clues_engine.model.scheduler import SLURM, SlurmAccess

Parsed = TypeVar("Parsed")

# --all takes in hidden partitions, and --future the nodes that partitions name before they exist.
SHOW_NODES = ("scontrol", "--all", "--future", "--details", "--oneliner", "show", "nodes")
SHOW_JOBS = ("scontrol", "--all", "--local", "--oneliner", "show", "jobs")
SHOW_PARTITIONS = ("scontrol", "--all", "--oneliner", "show", "partitions")
SHOW_RESERVATIONS = ("scontrol", "--all", "--oneliner", "show", "reservations")
SHOW_LICENCES = ("scontrol", "--oneliner", "show", "licenses")
SHOW_CONFIG = ("scontrol", "show", "config")

_FILTERS = ("SQUEUE_", "SINFO_", "SCONTROL_", "SLURM_CLUSTERS", "SLURM_JSON", "SLURM_YAML", "SLURM_DEBUG_FLAGS")


class Commands:
    def __init__(self, access: SlurmAccess, time_format: str = "%s") -> None:
        self.access = access
        self._time_format = time_format

    def run(self, *command: str, sudo_options: tuple[str, ...] = ()) -> process.Finished:
        """Run a command, and leave its exit status to the caller."""
        access = self.access
        ours = {"SLURM_TIME_FORMAT": self._time_format, "SLURM_BITSTR_LEN": "0", "LC_ALL": "C"}
        if access.conf:
            ours["SLURM_CONF"] = access.conf
        env = {key: value for key, value in os.environ.items() if not key.startswith(_FILTERS)} | ours
        argv = [locate(SLURM, access, command[0]), *command[1:]]
        if access.sudo:
            # If sudo may not keep SLURM_CONF it refuses, which is better than an answer from another cluster.
            keep = ["--preserve-env=SLURM_CONF"] if access.conf else []
            argv = ["sudo", "-n", *keep, *sudo_options, *argv]
        if access.login:
            argv = process.through(access.login, argv, ours)
        return process.run(argv, env=env, timeout_s=access.timeout_s, label=_label(command))

    def account(self) -> tuple[str, int]:
        """The name and number of the account that the commands start as."""
        if not self.access.login:
            try:
                return pwd.getpwuid(os.geteuid()).pw_name, os.geteuid()
            except KeyError:
                return str(os.geteuid()), os.geteuid()
        done = process.run([*self.access.login, "id"], env=os.environ, timeout_s=self.access.timeout_s, label="id")
        if not (found := re.search(r"\buid=(\d+)\(([^)]+)", decode(done.stdout))):
            raise SchedulerError(process.failure("id", done))
        return found[2], int(found[1])

    def succeed(self, *command: str) -> process.Finished:
        done = self.run(*command)
        if done.status:
            said = process.failure(_label(command), done)
            if "configuration source" in said or "slurm.conf" in said:
                raise SchedulerError(f"{said}; set clues_slurm_conf to the path of slurm.conf")
            raise SchedulerError(said + hint(SLURM, self.access, done))
        return done

    def read(self, command: tuple[str, ...], parse: Callable[[str], Parsed]) -> Parsed:
        """Run a command and parse all that it printed, or fail in Slurm's words."""
        done = self.succeed(*command)
        try:
            if not done.stdout.endswith(b"\n"):
                raise Garbled("it stops in the middle of a line" if done.stdout else "it is empty")
            return parse(decode(done.stdout))
        except Garbled as error:
            said = f"; Slurm said: {words}" if (words := process.quote(done.stderr)) else ""
            raise SchedulerError(f"cannot use the reply to `{_label(command)}`: {error}{said}") from None


def _label(command: tuple[str, ...]) -> str:
    return " ".join(part if len(part) < 60 else f"{part[:40]}..." for part in command if not part.startswith("--"))
