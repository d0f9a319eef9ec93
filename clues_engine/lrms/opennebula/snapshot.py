"""One view of a zone from any of its listings."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from clues_engine.lrms.connector import Memory
from clues_engine.lrms.memory import recall
from clues_engine.lrms.opennebula import vms
from clues_engine.lrms.opennebula.hosts import Host
from clues_engine.lrms.opennebula.listings import Item, Listings
from clues_engine.lrms.opennebula.memos import Memo
from clues_engine.lrms.opennebula.requests import Requests
from clues_engine.lrms.output import Output
from clues_engine.lrms.pieces import partitions_of
from clues_engine.model.bulk import in_bulk
from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import Job, JobState, Wait


@in_bulk()
def understand(outputs: Sequence[Output], memory: Memory, now: float) -> Snapshot:
    return Zone(Listings(outputs), recall(memory, Memo)).snapshot()


class Zone:
    def __init__(self, listings: Listings, known: Mapping[str, Memo]) -> None:
        self._listings = listings
        self.hosts: dict[str, Host] = {}
        self._busy: set[str] = set()
        for item in listings.hosts:
            host = Host(item, known.get(item.text("NAME")))
            if self.hosts.setdefault(host.name, host).id != host.id:
                raise item.garbled("is listed under two IDs")
            if host.holds_vms():
                self._busy.add(host.name)
        self._names = {str(host.id): host.name for host in self.hosts.values()}
        self._vms = {}
        for number, vm in listings.vms.items():
            state = vms.state_of(vm)
            needs = vms.needs_of(vm, waits=state.job is JobState.PENDING or vms.is_to_move(vm))
            self._vms[number] = (vm, state, needs)
        all_needs = dict.fromkeys(needs for _, _, needs in self._vms.values())
        self.requests = Requests(all_needs, self.hosts.values(), listings.clusters)

    def snapshot(self) -> Snapshot:
        jobs = tuple(job for number, each in self._vms.items() for job in self._jobs(number, *each))
        busy = self._busy.union(name for job in jobs for name in job.nodes)
        nodes = tuple(host.node(busy=name in busy) for name, host in self.hosts.items())
        server = self._listings.server
        return Snapshot(
            nodes=nodes,
            jobs=jobs,
            partitions=partitions_of(nodes),
            selections=self.requests.selections,
            version=server.version if server else "",
            head_nodes=("localhost", *(server.front_ends if server else ())),
            counts_cpus=False,
            whole_cores=False,
            blind=self._blind(),
        )

    def _jobs(self, number: int, vm: Item, state: vms.State, needs: vms.Needs) -> Iterator[Job]:
        places = vms.places(vm) if state.holds_host else ()
        nodes = tuple(dict.fromkeys(filter(None, (self._names.get(hid, name) for hid, name in places))))
        problem, created = self.requests.problem(needs), vm.text("STIME")
        trying = Wait.NODES if problem or vms.was_refused(vm) else Wait.TURN
        job = Job(
            id=str(number),
            state=state.job,
            request=self.requests[needs],
            wait=trying if state.wait is Wait.TURN else state.wait,
            reason=f"{state.name}: {problem}" if problem else state.name,
            nodes=nodes,
            user=vm.text("UNAME"),
            account=vm.text("GNAME"),
            submit_at=float(created) if created.isdecimal() and len(created) < 12 else None,
        )
        yield job
        if vms.is_to_move(vm):
            request = replace(job.request, excluded_nodes=nodes)
            yield replace(job, id=f"{number}-move", state=JobState.PENDING, request=request, wait=trying, nodes=())

    def _blind(self) -> str | None:
        listings = self._listings
        if listings.server and (problem := listings.server.version_problem() or listings.server.account_problem()):
            return problem
        if not listings.hosts and "HOST" not in listings.pools:
            return "there is no listing of hosts; add the output of `onehost list -x`"
        if "VM" not in listings.pools:
            return "there is no listing of all VMs; add the output of `onevm list -x --extended`"
        for number, vm in listings.vms.items():
            if vms.hides_a_host(vm):
                return f"VM {number} is leaving a host that is not shown; add the output of `onevm show -x {number}`"
        return None
