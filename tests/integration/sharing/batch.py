"""Stand-ins for the managers' commands. The connectors' doubles show the nodes, and a test gives the other replies."""

from msgspec.structs import replace

from clues_engine.model.sharing import Directory
from tests.contract.cluster import Cluster, Machine, double_of
from tests.integration.sharing.local import member

RESOURCES = {"n1": {"model": "xeon"}, "n2": {"big": 1, "model": "epyc"}, "n3": {"big": 1, "model": "epyc", "disk": 9}}
_USUAL = {"sbatch": "7\n", "qsub": "7.head\n", "bsub": "Job <7> is submitted to default queue <normal>.\n"}
_USUAL |= {"sinfo": "", "scancel": "", "qdel": "", "bkill": "", "sacct": ""}


class StandIn:
    """``replies`` go by the start of a command. Each is a text, an exception, or a function of the command."""

    def __init__(self, manager, names):
        machines = [Machine(name, memory_mb=16000 if name == "n3" else 4000) for name in names]
        self.double = double_of(manager, Cluster({each.name: each for each in machines}))
        self.replies, self.calls, self.script = dict(_USUAL), [], None
        self.double.programs = (*self.double.programs, *_USUAL)
        self._listings, self.double.answer = self.double.answer, self._answer

    def _answer(self, argv, stdin):
        start = max((each for each in self.replies if " ".join(argv).startswith(each)), key=len, default=None)
        if start is None:
            return self._listings(argv, stdin)
        self.calls.append(argv)
        self.script = stdin or self.script
        if isinstance(reply := self.replies[start], Exception):
            raise reply
        return (reply(argv) if callable(reply) else reply).encode()


def install(site, monkeypatch, **nodes):
    """Each keyword is a manager, with the names of its nodes."""
    stand_ins = {manager: StandIn(manager, names) for manager, names in nodes.items()}
    members = tuple(
        replace(member(name, own, None), nodes=tuple((each, name) for each in nodes if name in nodes[each]))
        for name, own in RESOURCES.items()
    )
    managers = {name: each.double.install(monkeypatch, site.folder) for name, each in stand_ins.items()}
    site.directory = Directory(members=members, managers=managers)
    site.tell()
    monkeypatch.chdir(site.folder)
    return stand_ins
