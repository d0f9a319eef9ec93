"""The connector to a running Slurm."""

import re
import time
from collections.abc import Collection, Iterator
from functools import partial

from clues_engine.lrms.slurm import commands as show
from clues_engine.lrms.slurm import rights, text
from clues_engine.lrms.slurm.advice import advise
from clues_engine.lrms.slurm.capture import collect
from clues_engine.lrms.slurm.config import Config
from clues_engine.lrms.slurm.ended import read_ended
from clues_engine.lrms.slurm.listing import Listing
from clues_engine.lrms.slurm.power_saving import PowerSaving
from clues_engine.lrms.slurm.queue import read_queue
from clues_engine.lrms.slurm.states import GIVEN_UP
from clues_engine.lrms.slurm.values import Times
from clues_engine.model.cluster import Node, Snapshot
from clues_engine.model.errors import SchedulerError
from clues_engine.model.job import Job
from clues_engine.model.nodeset import fold
from clues_engine.model.scheduler import SlurmAccess

_MAX_ARGUMENT_BYTES = 120_000  # Linux allows 128 KiB
# After a resume Slurm works out the node's boot time anew, to about a second. Under `slurmd -b` that can fall after
# the resume, which Slurm takes for an unexpected reboot: it downs the node and kills its jobs.
_SETTLED_S = 2
_NODE_NAME = re.compile(r"[^\s,\[\]{}=\0]+")


class Slurm:
    def __init__(self, access: SlurmAccess) -> None:
        self._commands = show.Commands(access)
        self._seen: dict[str, Node] = {}

    def read(self, expected: Collection[str] = ()) -> Snapshot:
        commands, times = self._commands, Times()
        config = commands.read(show.SHOW_CONFIG, Config)
        blind = rights.why_blind(commands, config)
        found = Listing(
            config=config,
            partitions=commands.read(show.SHOW_PARTITIONS, text.read_partitions),
            reservations=commands.read(show.SHOW_RESERVATIONS, partial(text.read_reservations, times=times)),
            licences=commands.read(show.SHOW_LICENCES, text.read_licences),
        )
        suspects: set[tuple[str, float | None]] = set()
        # A job can end between the two listings, so CPUs in use by no job get a second look.
        for _ in range(2):
            # Nodes go first: once a node is seen drained, the jobs listed after that are all that it can hold.
            found.nodes = self._nodes()
            _check_nodes(found, expected)
            found.jobs = read_queue(commands, config.release, times)
            unexplained = {(node.name, node.last_busy_at) for node in found.unexplained_nodes()}
            if blind or not unexplained:
                break
            if twice := suspects & unexplained:
                raise SchedulerError(
                    f"Slurm shows CPUs allocated on {fold(name for name, _ in twice)}, but `squeue` lists no job "
                    "there, so its reply is not whole"
                )
            suspects = unexplained
        return found.snapshot(blind)

    def read_ended(self, since: float) -> list[Job]:
        return read_ended(self._commands, since)

    def close(self, names: Collection[str], reason: str) -> None:
        # scontrol strips one pair of quotes, and would print a second line of the reason as if it were fields.
        quoted = '"{}"'.format(" ".join(reason.split()))
        for batch in _batches(names):
            self._commands.succeed("scontrol", "update", f"nodename={batch}", "state=drain", f"reason={quoted}")

    def open(self, names: Collection[str]) -> None:
        names = self._once_settled(names)
        refusal = self._set_state(names, "resume")
        # Slurm refuses a node that is open already, and still opens the others.
        if refusal and (shut := set(names) - {node.name for node in self._nodes() if not node.closed}):
            raise SchedulerError(f"Slurm did not open {fold(shut)}: {refusal}")

    def _once_settled(self, names: Collection[str]) -> Collection[str]:
        """Wait for daemons that have only just started. Returns the nodes whose reason nobody has changed meanwhile."""
        before = [self._seen[name] for name in names if name in self._seen]
        ages_s = [time.time() - (node.daemon_started_at or 0) for node in before]
        if not (young_s := [age_s for age_s in ages_s if -_SETTLED_S < age_s < _SETTLED_S]):
            return names
        time.sleep(_SETTLED_S - min(young_s))
        reasons = {node.name: node.reason for node in self._nodes()}
        return set(names) - {node.name for node in before if reasons.get(node.name) != node.reason}

    def power_down(self, names: Collection[str]) -> None:
        self._ask_power_saving(names, "power_down")

    def power_up(self, names: Collection[str]) -> None:
        self._ask_power_saving(names, "power_up")

    def end_power_down(self, names: Collection[str]) -> None:
        # It is refused where SuspendTimeout has just passed, which comes to the same.
        self._set_state(names, "resume")

    def give_up(self, names: Collection[str]) -> None:
        for batch in _batches(names):
            self._commands.succeed("scontrol", "update", f"nodename={batch}", "state=down", f"reason={GIVEN_UP}")

    def _ask_power_saving(self, names: Collection[str], state: str) -> None:
        if refusal := self._set_state(names, state):
            remedy = "native mode needs the slurm.conf lines that `clues native setup` prints"
            raise SchedulerError(f"Slurm refused state={state} for {fold(names)}; {remedy} ({refusal})")

    def _set_state(self, names: Collection[str], state: str) -> SchedulerError | None:
        """Returns Slurm's refusal of the state, if it gave one for any node."""
        refusal = None
        for batch in _batches(names):
            try:
                self._commands.succeed("scontrol", "update", f"nodename={batch}", f"state={state}")
            except SchedulerError as error:
                if "Invalid node state" not in str(error):
                    raise
                refusal = error
        return refusal

    def config(self) -> Config:
        return self._commands.read(show.SHOW_CONFIG, Config)

    def capture(self) -> dict[str, bytes]:
        return {name: text.encode() for name, text in collect(self._commands.access).items()}

    def advice(self, native: PowerSaving | None = None) -> list[tuple[bool, str]]:
        """For each check, whether it passed, and a sentence that holds the remedy if it did not."""
        return advise(self._commands, native)

    def _nodes(self) -> list[Node]:
        nodes = self._commands.read(show.SHOW_NODES, partial(text.read_nodes, times=Times()))
        self._seen = {node.name: node for node in nodes}
        return nodes


def _check_nodes(found: Listing, expected: Collection[str]) -> None:
    if not found.nodes:
        raise SchedulerError("`scontrol show nodes` says: No nodes in the system")
    if missing := found.unlisted_nodes().intersection(expected):
        raise SchedulerError(
            f"the reply to `scontrol show nodes` is not whole: it leaves out {fold(missing)}, which a partition has; "
            "if these are powered-down cloud nodes, take them out of clues_nodes"
        )
    if missing := found.unlisted_partitions():
        raise SchedulerError(
            f"the reply to `scontrol show partitions` is not whole: it leaves out {', '.join(sorted(missing))}"
        )


def _batches(names: Collection[str]) -> Iterator[str]:
    """Plain lists, since Slurm's host ranges are narrower than ours. One holds over ten thousand usual names."""
    for name in names:
        if not _NODE_NAME.fullmatch(name) or name.upper() == "ALL":
            raise SchedulerError(f"{name!r} is not the name of one Slurm node")
    batch: list[str] = []
    size = 0
    for name in sorted(set(names)):
        if size + len(name) > _MAX_ARGUMENT_BYTES:
            yield ",".join(batch)
            batch, size = [], 0
        batch.append(name)
        size += len(name) + 1
    if batch:
        yield ",".join(batch)
