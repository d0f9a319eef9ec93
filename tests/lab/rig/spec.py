"""What a lab is made of: its hosts, their addresses, its users and where its files lie."""

import sys
from dataclasses import dataclass
from ipaddress import IPv4Network
from pathlib import Path

RIG = Path(__file__).resolve().parent
CHECKOUT = RIG.parents[2]
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
LAB_PATH = f"{Path(sys.executable).parent}:{SYSTEM_PATH}"

NEAR_SUBNET = IPv4Network("10.1.0.0/16")
FAR_SUBNET = IPv4Network("10.2.0.0/16")
BMC_SUBNET = IPv4Network("10.9.0.0/16")
HEAD_ADDRESS = NEAR_SUBNET[1]
STORE_ADDRESS = NEAR_SUBNET[3]
BMC_USERNAME = "operator"
BMC_PASSWORD = "lab-bmc-s3cret"

USER_IDS = {"root": 0, "clues": 2001, "alice": 2002, "slurm": 2003, "bob": 2004}


class LabError(RuntimeError):
    pass


class LabUnavailableError(LabError):
    """This machine does not let us make namespaces."""


@dataclass(frozen=True)
class NodeSpec:
    name: str
    cpus: int = 4
    memory_mb: int = 4000
    threads_per_core: int = 1
    sockets: int = 1
    features: str = ""
    gres: str = ""
    power: str = "ipmi"
    wol_password: str | None = None  # SecureOn, written like a MAC address
    wake_on: str = "g"  # what ethtool reports after each boot; with "d" magic packets are ignored
    behind_relay: bool = False
    starts_on: bool = True
    sge_values: str = ""  # the host's complex_values in Grid Engine, such as "gpu=2"
    slurm_options: str = ""  # appended to the node's line in slurm.conf, such as "Weight=5"

    def __post_init__(self):
        if self.power not in ("ipmi", "redfish", "wol", "none"):
            raise ValueError(f"{self.name}: power is ipmi, redfish, wol or none, not {self.power!r}")
        if self.cpus % (self.sockets * self.threads_per_core):
            raise ValueError(f"{self.name}: {self.cpus} CPUs do not divide into its sockets and threads")


def default_nodes(**power):
    """Four small nodes and two big ones, switched by IPMI unless told otherwise, as in `n2="wol"`."""
    small = {"cpus": 4, "memory_mb": 4000, "features": "small"}
    big = {"cpus": 8, "memory_mb": 16000, "features": "big,ib"}
    shapes = {"n1": small, "n2": small, "n3": small, "n4": small, "n5": big, "n6": big | {"gres": "gpu:a100:2"}}
    if unknown := power.keys() - shapes.keys():
        raise ValueError(f"not among the default nodes: {', '.join(sorted(unknown))}")
    return [NodeSpec(name, power=power.get(name, "ipmi"), **shape) for name, shape in shapes.items()]


@dataclass(frozen=True)
class Host:
    """A node or the relay, with its place on the network."""

    spec: NodeSpec
    number: int
    managers: tuple[str, ...] = ()  # whose daemons it runs

    @property
    def name(self):
        return self.spec.name

    @property
    def subnet(self):
        return FAR_SUBNET if self.spec.behind_relay else NEAR_SUBNET

    @property
    def address(self):
        return str(self.subnet[256 + self.number])

    @property
    def bmc_address(self):
        return str(BMC_SUBNET[256 + self.number])

    @property
    def mac(self):
        return "02:c1:0e:50:" + self.number.to_bytes(2).hex(":")


def place_hosts(nodes, managers):
    hosts = [Host(spec, number, tuple(managers)) for number, spec in enumerate(nodes, start=1)]
    if any(spec.behind_relay for spec in nodes):
        hosts.append(Host(NodeSpec("relay", power="none", behind_relay=True), len(hosts) + 1))
    names = ["head", "router", "store", *(host.name for host in hosts)]
    if len(set(names)) != len(names):
        raise ValueError("nodes need distinct names, other than head, router, store and relay")
    return {host.name: host for host in hosts}


@dataclass(frozen=True)
class Event:
    time: float  # as time.time()
    node: str
    kind: str  # on, boot, resume; shutdown, cut, reboot, suspend, hibernate; ignored, refused
    cause: str  # ipmi, redfish, wol, command or lab
    job_alive: bool = False

    @property
    def is_stop(self):
        return self.kind in ("shutdown", "cut", "reboot", "suspend", "hibernate")


class Layout:
    """A lab's temporary directory. The top is closed to the machine's users, and open inside the lab."""

    def __init__(self, top):
        self.top = Path(top)
        base = self.top / "lab"
        self.etc, self.homes, self.logs, self.run, self.spool, self.work = self.folders = [
            base / name for name in ("etc", "home", "log", "run", "spool", "work")
        ]
        self.hosts = self.etc / "hosts.pickle"
        self.slurm_conf = self.etc / "slurm" / "slurm.conf"
        self.sge_root = self.etc / "sge"
        self.bmc_certificate = self.etc / "bmc.crt"
        self.bmc_key = self.etc / "bmc.key"
        self.ssh_key = self.homes / "clues" / ".ssh" / "id_ed25519"
        self.control_socket = self.run / "control"
        self.munge_socket = self.run / "munge"
        self.events = self.logs / "events.jsonl"

    def power_file(self, name):
        return self.run / f"{name}.power"
