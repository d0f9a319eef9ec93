"""From a manager's name and access settings to its connector, which is imported only then."""

from collections.abc import Sequence
from importlib import import_module
from typing import Protocol, cast

from clues_engine.lrms.connector import Connector, Memory, SelfWaking
from clues_engine.lrms.output import Output
from clues_engine.model.cluster import Snapshot
from clues_engine.model.scheduler import SLURM, TITLES, Access, SimulatedAccess, SlurmAccess


class _Package(Protocol):
    def connect(self, access: Access, memory: Memory) -> Connector: ...

    def understand(self, outputs: Sequence[Output], memory: Memory, now: float) -> Snapshot: ...


def package_of(manager: str) -> _Package:
    assert manager != SLURM
    return cast(_Package, import_module(f"clues_engine.lrms.{manager if manager in TITLES else 'own'}"))


def connect(manager: str, access: Access, memory: Memory) -> Connector:
    if isinstance(access, SlurmAccess | SimulatedAccess):
        return self_waking(access)
    return package_of(manager).connect(access, memory)


def self_waking(access: Access) -> SelfWaking:
    if isinstance(access, SimulatedAccess):
        from clues_engine.lrms.simulated import Simulated

        return Simulated(access.path)
    from clues_engine.lrms.slurm import Slurm

    assert isinstance(access, SlurmAccess)
    return Slurm(access)
