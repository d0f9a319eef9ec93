"""What each batch system must do, and running its commands as the caller."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property

from clues_engine.lrms import process
from clues_engine.lrms.connect import connect
from clues_engine.lrms.connector import Scratch
from clues_engine.lrms.output import Output
from clues_engine.model.cluster import Snapshot
from clues_engine.model.errors import SchedulerError
from clues_engine.model.scheduler import SlurmAccess, ToolAccess, title
from clues_engine.placement.expression import Facts
from clues_engine.sharing.batch.order import Order, Plan
from clues_engine.sharing.batch.results import BatchJob
from clues_engine.sharing.batch.script import Dialect

# With these a command would hide jobs, ask questions, wait, make an array, say nothing or go to another cluster.
_MEDDLING = re.compile(
    r"(SQUEUE|SINFO|SACCT|SCANCEL)_.*|S(BATCH|LURM)_CLUSTERS|SBATCH_(WAIT|ARRAY_INX)|BSUB_(QUIET2?|BLOCK)"
)
_SUBMIT_TIMEOUT_S = 120


class Manager(ABC):
    CANCEL: str
    SUBMITTED: str  # a pattern that finds the id in the reply
    ID: str  # a pattern for a job's id
    NOT_IN_NAMES = ""  # a pattern for what a job's name cannot hold
    LONGEST_NAME = 200
    LAG_S = 0  # for so long, a job that has ended may be in no listing
    TAKES_STRINGS = False  # it reads a requirement itself

    def __init__(self, name: str, access: SlurmAccess | ToolAccess) -> None:
        self.name, self.title, self._access = name, title(name), access

    @abstractmethod
    def argv(self, order: Order, plan: Plan, notes: list[str]) -> list[str]:
        """The command that reads the script. It adds to ``notes`` what it cannot honour."""

    @abstractmethod
    def dialect(self, order: Order, plan: Plan) -> Dialect: ...

    @abstractmethod
    def unfinished(self, user: str | None) -> list[BatchJob]:
        """It may list more than is asked for."""

    @abstractmethod
    def find(self, ids: Sequence[str]) -> list[BatchJob]:
        """Those that it still knows, ended or not."""

    @cached_property
    def snapshot(self) -> Snapshot:
        return connect(self.name, self._access, Scratch()).read()

    def more_facts(self) -> Mapping[str, Facts]:
        """By node, what the manager says beyond what a snapshot keeps."""
        return {}

    def default_queue(self) -> str | None:
        return None

    def job_name(self, order: Order, notes: list[str]) -> str:
        wanted = order.name or os.fsdecode(order.command.argv[0]).rstrip("/").rpartition("/")[2] or "job"
        name = (re.sub(self.NOT_IN_NAMES, "_", wanted) if self.NOT_IN_NAMES else wanted)[: self.LONGEST_NAME]
        if self.NOT_IN_NAMES and not name[0].isalpha():
            name = f"j{name}"[: self.LONGEST_NAME]
        if order.name and name != order.name:
            notes.append(f"the job is called {name}, as {self.title} cannot take its name as it is")
        return name

    def submit(self, argv: Sequence[str], script: bytes, environment: Mapping[bytes, bytes]) -> tuple[str, str]:
        """The job's id, and any warning."""
        env = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
        path = self._locate(argv[0])
        try:
            done = process.run(
                [path, *argv[1:]], env=self._for_client(env), timeout_s=_SUBMIT_TIMEOUT_S, label=argv[0], stdin=script
            )
        except SchedulerError as error:
            raise SchedulerError(f"{error}; see `clues jobs` before you submit it again") from None
        if done.status:
            raise SchedulerError(f"{self.title} refused the job: {process.failure(argv[0], done)}")
        said = done.stdout + b"\n" + done.stderr
        if not (found := re.search(self.SUBMITTED, said.decode(errors="replace"), re.MULTILINE)):
            raise SchedulerError(f"{argv[0]} named no job, but may have made one: {process.quote(said) or 'no reply'}")
        return found[1], process.quote(done.stderr)

    def cancel(self, job_id: str) -> str | None:
        """The refusal, if there is one. scancel may give one and still succeed."""
        done = self._run(self.CANCEL, job_id)
        if done.status or b"error" in done.stderr:
            return process.quote(done.stderr + done.stdout) or process.failure(self.CANCEL, done)
        return None

    def _run(self, *command: str) -> process.Finished:
        argv, env = [self._locate(command[0]), *command[1:]], self._for_client(os.environ) | {"LC_ALL": "C"}
        return process.run(argv, env=env, timeout_s=self._access.timeout_s, label=command[0])

    def _output(self, *command: str, harmless: bytes | None = None) -> Output:
        """``harmless`` is a pattern for the errors that only say that there is no such thing."""
        done = self._run(*command)
        errors = [line for line in (done.stderr or done.stdout).splitlines() if line.strip()]
        if done.status and not (harmless and errors and all(re.search(harmless, line) for line in errors)):
            raise SchedulerError(process.failure(command[0], done))
        return Output(f"the reply to `{command[0]}`", done.stdout)

    def _for_client(self, env: Mapping[str, str]) -> dict[str, str]:
        return {name: value for name, value in env.items() if not _MEDDLING.fullmatch(name)} | self._site_variables()

    def _site_variables(self) -> dict[str, str]:
        if isinstance(self._access, ToolAccess):
            return self._access.environment
        return {"SLURM_CONF": self._access.conf} if self._access.conf else {}

    def _locate(self, name: str) -> str:
        folder = self._access.bin_dir
        if path := shutil.which(name, path=folder or self._site_variables().get("PATH")):
            return path
        raise SchedulerError(
            f"{name} is not {f'in {folder}' if folder else 'on PATH'}; use a host that has {self.title}'s commands"
        )


def clock(seconds: int) -> str:
    return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def options(*pairs: tuple[str, object]) -> list[str]:
    """Those that have a value."""
    return [word for option, value in pairs if value for word in (option, str(value))]
