"""The resource managers, and how to reach each. No secret is kept here."""

from collections.abc import Mapping

from msgspec import Struct

from clues_engine.model.errors import CluesError

SLURM = "slurm"
ENTRY_POINTS = "clues.lrms"
# Each value of clues_lrms that we bring a connector for, with its name in messages.
TITLES = {
    SLURM: "Slurm",
    "sge": "Grid Engine",
    "pbspro": "PBS",
    "torque": "Torque",
    "lsf": "LSF",
    "htcondor": "HTCondor",
    "opennebula": "OpenNebula",
    "kubernetes": "Kubernetes",
}


def title(manager: str) -> str:
    return TITLES.get(manager, manager)


class SlurmAccess(Struct, frozen=True, kw_only=True, tag="slurm"):
    bin_dir: str | None = None  # None looks on PATH
    conf: str | None = None  # becomes SLURM_CONF
    sudo: bool = False  # run Slurm's commands through `sudo -n`
    login: tuple[str, ...] = ()  # the ssh command that leads to the head node, if they run there
    timeout_s: float = 30


class ToolAccess(Struct, frozen=True, kw_only=True, tag="tools"):
    """Any other manager that is reached by its own commands."""

    manager: str
    bin_dir: str | None = None
    environment: dict[str, str] = {}
    sudo: bool = False
    login: tuple[str, ...] = ()
    timeout_s: float = 30
    options: tuple[str, ...] = ()  # for every call of kubectl


class OpenNebulaAccess(Struct, frozen=True, kw_only=True, tag="opennebula"):
    url: str | None = None
    auth_file: str | None = None
    validate_certs: bool = True
    ca_path: str | None = None
    timeout_s: float = 30


class OwnAccess(Struct, frozen=True, kw_only=True, tag="own"):
    """A site's own connector."""

    manager: str
    command: tuple[str, ...] = ()  # with none, it is the entry point of this name
    login: tuple[str, ...] = ()
    timeout_s: float = 30


class SimulatedAccess(Struct, frozen=True, kw_only=True, tag="simulated"):
    """The demo's scheduler, which lives in a file."""

    path: str
    timeout_s: float = 30


Access = SlurmAccess | ToolAccess | OpenNebulaAccess | OwnAccess | SimulatedAccess


def slurm_among(managers: Mapping[str, Access]) -> SlurmAccess:
    if not isinstance(access := managers.get(SLURM), SlurmAccess):
        raise CluesError("this works only with Slurm")
    return access
