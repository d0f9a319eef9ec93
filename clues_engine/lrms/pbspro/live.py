"""Running the commands of OpenPBS or PBS Professional."""

from clues_engine.lrms.marks import Marks
from clues_engine.lrms.pbs.listing import JOBS, NODES, QUEUES, RESERVATIONS, SERVER, Listing, Listings
from clues_engine.lrms.pbs.live import Live, View
from clues_engine.lrms.pbspro.listings import read, written
from clues_engine.lrms.pbspro.snapshot import LIST_JOBS, LIST_NODES, assemble


class Pbs(Live):
    OPEN, COMMENT = "-r", "-C"

    def _ask_server(self) -> Listing:
        return self._listing(SERVER, "qstat", "-B", "-f", "-F", "json")

    def _ask(self) -> dict[str, Listing]:
        listings = {
            "qstat-B.json": self._ask_server(),
            "qstat-Q.json": self._listing(QUEUES, "qstat", "-Q", "-f", "-F", "json"),
            "pbsnodes.json": self._listing(NODES, *LIST_NODES),
            # Only -t shows where a suspended task of an array lies.
            "qstat.json": self._listing(JOBS, *LIST_JOBS),
        }
        if (output := self._tools.output("pbs_rstat", "-f")).data.strip():
            listings["pbs_rstat.txt"] = self._expect(RESERVATIONS, read(output))
        return listings

    def _listing(self, kind: str, *command: str) -> Listing:
        return self._expect(kind, read(self._tools.output(*command)))

    def _assemble(self, listings: Listings, marks: Marks, now: float) -> View:
        return assemble(listings, marks, now)

    def _written(self, jobs: Listing) -> bytes:
        return written(jobs)
