"""Running Torque's commands."""

from clues_engine.lrms.marks import Marks
from clues_engine.lrms.pbs.listing import JOBS, NODES, QUEUES, SERVER, Listing, Listings
from clues_engine.lrms.pbs.live import Live, View
from clues_engine.lrms.torque.listings import read, written
from clues_engine.lrms.torque.snapshot import LIST_JOBS, LIST_NODES, assemble


class Torque(Live):
    OPEN, COMMENT = "-c", "-N"

    def _ask_server(self) -> Listing:
        return self._expect(SERVER, read(self._tools.output("qstat", "-B", "-f")))

    def _ask(self) -> dict[str, Listing]:
        listings = {"qstat-B.txt": self._ask_server()}
        if (queues := self._tools.output("qstat", "-Q", "-f")).data.strip():
            listings["qstat-Q.txt"] = self._expect(QUEUES, read(queues))
        listings["pbsnodes.xml"] = self._expect(NODES, read(self._tools.output(*LIST_NODES)))
        # Of an empty queue qstat prints nothing. Were it lost on the way, each node's MoM still names its jobs.
        jobs = self._tools.output(*LIST_JOBS)
        listings["qstat.xml"] = self._expect(JOBS, read(jobs if jobs.data.strip() else jobs._replace(data=b"<Data/>")))
        return listings

    def _assemble(self, listings: Listings, marks: Marks, now: float) -> View:
        return assemble(listings, marks, now)

    def _written(self, jobs: Listing) -> bytes:
        return written(jobs)
