"""How to reach a resource manager."""

from msgspec import Struct


class SlurmAccess(Struct, frozen=True, kw_only=True, tag="slurm"):
    bin_dir: str | None = None  # None looks on PATH
    conf: str | None = None  # becomes SLURM_CONF
    sudo: bool = False  # run Slurm's commands through `sudo -n`
    timeout_s: float = 30


class SimulatedAccess(Struct, frozen=True, kw_only=True, tag="simulated"):
    """The demo's scheduler, which lives in a file."""

    path: str


Access = SlurmAccess | SimulatedAccess
