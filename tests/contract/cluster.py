"""A cluster in no manager's words, and the base of the doubles that show it as each manager would.

A double lies in tests/contract/doubles, under its manager's name, as the class `Double`. It answers in this process.
"""

from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from clues_engine.lrms import process
from clues_engine.model.scheduler import ToolAccess

MANAGERS = sorted(path.stem for path in Path(__file__).with_name("doubles").glob("[a-z]*.py"))


@dataclass
class Machine:
    name: str
    cpus: int = 4
    memory_mb: int = 4000
    up: bool = True  # as far as the manager has noticed
    boots: int = 0
    closed: bool = False
    reason: str = ""  # shown only by managers that keep one
    odd: bool = False  # shown in a state that no release of the manager has


@dataclass
class Task:
    """A job on one node."""

    id: int
    cpus: int = 1
    memory_mb: int = 100  # in all
    node: str | None = None  # where it runs; with none it waits
    held: bool = False
    name: str = "work"  # free text, shown wherever the manager shows a user's


@dataclass
class Cluster:
    machines: dict[str, Machine]
    tasks: list[Task] = field(default_factory=list)

    @classmethod
    def of(cls, *names):
        return cls({name: Machine(name) for name in names})

    def running(self):
        """The tasks on each machine."""
        found = {name: [] for name in self.machines}
        for task in self.tasks:
            if task.node:
                found[task.node].append(task)
        return found


class Refused(Exception):
    """The command fails, with these words on standard error."""


class BaseDouble:
    manager = ""
    programs = ()

    def __init__(self, cluster):
        self.cluster = cluster
        self.failure = None  # every call fails in these words
        self.refusal = None  # every change does
        self.spoil = lambda listing: listing  # applied to each listing of nodes or jobs
        self.changes = []

    def answer(self, argv, stdin):
        """What a command prints, as bytes. argv[0] has no folder. It passes each listing through `self.listing`."""
        raise NotImplementedError

    def listing(self, text):
        return self.spoil(text.encode(errors="surrogateescape"))

    def change(self, name, **fields):
        if self.refusal:
            raise Refused(self.refusal)
        self.changes.append((name, fields))
        vars(self.cluster.machines[name]).update(fields)

    def switch(self, name, on):
        machine = self.cluster.machines[name]
        machine.up, machine.boots = on, machine.boots + on

    def access(self, folder):
        return ToolAccess(manager=self.manager, bin_dir=str(folder))

    def install(self, monkeypatch, tmp_path):
        """Stand in for the manager's commands, and return the access that leads here."""
        folder, earlier = tmp_path / f"bin-{self.manager}", process.run
        folder.mkdir()
        for name in self.programs:
            (folder / name).touch(0o755)

        def run(argv, *, stdin=b"", **options):
            if Path(argv[0]).parent != folder:
                return earlier(argv, stdin=stdin, **options)
            try:
                if self.failure:
                    raise Refused(self.failure)
                return process.Finished(0, self.answer([Path(argv[0]).name, *argv[1:]], stdin), b"")
            except Refused as refusal:
                return process.Finished(1, b"", f"{refusal}\n".encode())

        monkeypatch.setattr(process, "run", run)
        return self.access(folder)


def double_of(manager, cluster):
    return import_module(f"tests.contract.doubles.{manager}").Double(cluster)
