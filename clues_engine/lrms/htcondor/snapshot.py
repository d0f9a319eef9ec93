"""One view of the pool from the ads of its slots, jobs and daemons."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from clues_engine.lrms.connector import Memory
from clues_engine.lrms.htcondor import ads
from clues_engine.lrms.htcondor.ads import Ad, Listing, words
from clues_engine.lrms.htcondor.jobs import IDLE, Jobs, schedd_of
from clues_engine.lrms.htcondor.machines import Machine, version_of
from clues_engine.lrms.htcondor.matching import Matching
from clues_engine.lrms.htcondor.memos import Memo
from clues_engine.lrms.memory import recall
from clues_engine.lrms.output import Output
from clues_engine.model.bulk import in_bulk
from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import MAX_JOBS
from clues_engine.model.nodeset import MAX_NODES

SCHEDD = "Scheduler"
HEADS = (SCHEDD, "Collector", "Negotiator")
# We add this to the ad of a schedd that could not be read, with the error.
UNREAD = "cluesunread"
# The default of CLASSAD_LIFETIME.
_NOTICE_S = 900


class Pool:
    """Ads by kind. Of two listings that have the same slot or job, the first counts."""

    def __init__(self, listings: Sequence[Listing]) -> None:
        self.slots: dict[str, list[Ad]] = defaultdict(list)
        self.jobs: list[Ad] = []
        self.heads: list[Ad] = []
        self.listings = listings
        earlier: set[object] = set()
        for listing in listings:
            earlier |= {self._add(ad, place, listing, earlier) for place, ad in enumerate(listing.ads, 1)}
            if len(self.slots) > MAX_NODES or len(self.jobs) > MAX_JOBS:
                raise listing.output.garbled(f"the pool has over {MAX_NODES:,} machines or {MAX_JOBS:,} jobs")

    def _add(self, ad: Ad, place: int, listing: Listing, earlier: set[object]) -> object:
        kind = words(ad, "mytype") or ("Job" if "jobstatus" in ad or "clusterid" in ad else "Machine")
        key: object = None
        if kind == "Job":
            if "jobstatus" not in ad or "clusterid" not in ad:
                raise listing.output.garbled(f"job ad {place} has no JobStatus or no ClusterId")
            if (key := (schedd_of(ad), ad["clusterid"], ad.get("procid"))) not in earlier:
                self.jobs.append(ad)
        elif kind in ("Machine", "Slot"):
            machine = words(ad, "machine") or words(ad, "name").rpartition("@")[2]
            if not machine or "state" not in ad:
                raise listing.output.garbled(f"slot ad {place} has no Machine or no State")
            if (key := (machine, ad.get("name"))) not in earlier:
                self.slots[machine].append(ad)
        elif kind in HEADS:
            self.heads.append(ad)
        return key

    def machines(self, known: Mapping[str, Memo]) -> list[Machine]:
        return [Machine(name, self.slots.get(name, ()), known.get(name)) for name in sorted({*self.slots, *known})]

    def snapshot(self, machines: Sequence[Machine], now: float) -> Snapshot:
        hosts = {
            words(slot, "name").rpartition("@")[2].lower(): each.name for each in machines for slot in each.empty_slots
        }
        schedds = {words(ad, "name") for ad in self.heads if ad["mytype"] == SCHEDD} or set(map(schedd_of, self.jobs))
        matching = Matching(machines, [ad for ad in self.jobs if ad["jobstatus"] == IDLE])
        jobs = tuple(map(Jobs(matching, hosts, len(schedds) < 2, now).job, self.jobs))
        working = {name for job in jobs for name in job.nodes}
        heads = (words(ad, "machine") or words(ad, "name").rpartition("@")[2] for ad in self.heads)
        return Snapshot(
            nodes=tuple(each.node(each.name in working, now) for each in machines),
            jobs=jobs,
            selections=matching.selections,
            version=next((version_of(slot) for each in machines for slot in each.empty_slots), ""),
            head_nodes=tuple(dict.fromkeys(filter(None, heads))),
            whole_cores=False,
            notice_s=_NOTICE_S,
            blind=self._blind(bool(machines)),
        )

    def _blind(self, has_machines: bool) -> str | None:
        if errors := [words(ad, UNREAD) for ad in self.heads if UNREAD in ad]:
            return errors[0]
        # An empty listing does not say what it is of.
        empty = sum(not each.ads for each in self.listings)
        if not self.slots and not (empty and has_machines):
            return "there is no ad of any slot; see `condor_status -xml`"
        if not self.jobs and empty < 1 + (not self.slots):
            return (
                "there is no listing of jobs; it takes `condor_q -allusers -xml` from each schedd, and one must be up"
            )
        if cut := next((each for each in self.listings if not each.has_end), None):
            return f"{cut.output.source} may have been cut short unseen; save it with -xml"
        return None


def understand(outputs: Sequence[Output], memory: Memory, now: float) -> Snapshot:
    with in_bulk():
        pool = Pool([ads.read(output) for output in outputs])
        return pool.snapshot(pool.machines(recall(memory, Memo)), now)
