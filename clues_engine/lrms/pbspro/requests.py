"""What a job asks for: the chunks of its `select`, laid out by its `place`."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from clues_engine.lrms.pbs.listing import Listings, Record
from clues_engine.lrms.pbs.machines import Names
from clues_engine.lrms.pbs.values import amount, count, megabytes, truth, units
from clues_engine.lrms.pbspro.hosts import AVAILABLE, Machine, gres_name
from clues_engine.lrms.pieces import all_of
from clues_engine.lrms.selections import Selections
from clues_engine.model.job import FeatureChoice, Gres, Request

Chunk = tuple[tuple[str, str], ...]  # resources with their values, in order of name

_ASKED, _DEFAULT = "Resource_List.", "default_chunk."
_SPECS = re.compile(r"""(?:[^+"']|"[^"]*"|'[^']*')+""")
_ITEMS = re.compile(r"""(?:[^:"']|"[^"]*"|'[^']*')+""")
_BUILT_IN = ("ncpus", "mem", "ngpus", "host", "vnode")
_MOST_GROUPS = 64


class Requests:
    def __init__(
        self,
        listings: Listings,
        machines: Sequence[Machine],
        names: Names,
        counted: Collection[str],
        reservations: Mapping[str, str],
    ) -> None:
        """``reservations`` has the one behind each reservation's queue."""
        self._listings, self._names, self._counted, self._reservations = listings, names, counted, reservations
        self._offers = {machine.name: machine.offers() for machine in machines}
        self._offered = {name for offers in self._offers.values() for name in offers}
        self._has_vnodes = any(len(machine.vnodes) > 1 for machine in machines)
        self.selections = Selections(self._offers)
        # The server's own resources are shared by all jobs, as licences are.
        server = listings.server
        self.pools = [key.removeprefix(AVAILABLE) for key in server if key.startswith(AVAILABLE) and units(server[key])]
        self._keys = [_ASKED + name for name in ("select", "place", "ncpus", "mem", *self.pools)]
        self._keys += ["schedselect", "queue"]
        self._known: dict[tuple[str | None, ...], tuple[Request, ...]] = {}
        self._groups: dict[str, list[str]] = {}

    def __call__(self, job: Record) -> tuple[Request, ...]:
        if (known := self._known.get(key := tuple(map(job.get, self._keys)))) is None:
            known = self._known[key] = self._work_out(job)
        return known

    def _work_out(self, job: Record) -> tuple[Request, ...]:
        chunks, place = self._chunks(job), job.get(f"{_ASKED}place", "").split(":")
        group = next((each.removeprefix("group=") for each in place if each.startswith("group=")), "")
        if "pack" in place or group == "host":
            requests = [self._request(chunks, 1, apart=True)]
        else:
            apart = "scatter" in place or ("vscatter" in place and not self._has_vnodes)
            requests = [
                self._request({chunk: number}, 1, apart=True)
                if self._pins(chunk)
                else self._request({chunk: 1}, number, apart or number == 1)
                for chunk, number in chunks.items()
            ]
            # Each is placed on its own, and only whole nodes keep them apart.
            place += ["excl"] if apart and len(requests) > 1 else []
        reservation = self._reservations.get(job.get("queue", ""))
        licences = tuple((name, asked) for name in self.pools if (asked := units(job.get(_ASKED + name))))
        return tuple(
            replace(
                each,
                features=self._grouped(each.features[0], group),
                exclusive="excl" in place or "exclhost" in place,
                reservations=(reservation,) if reservation else (),
                licences=(licences,) if licences and not reservation else (),
            )
            for each in requests
        )

    def _chunks(self, job: Record) -> Counter[Chunk]:
        """Only managers are shown schedselect, which has the defaults filled in."""
        specs = _SPECS.findall(job.get("schedselect") or job.get(f"{_ASKED}select", "")) or ["1"]
        settings = self._listings.server | self._listings.queues.get(job.get("queue", ""), {})
        defaults = {key.removeprefix(_DEFAULT): each for key, each in settings.items() if key.startswith(_DEFAULT)}
        chunks = Counter[Chunk]()
        for spec in specs:
            items = _ITEMS.findall(spec)
            number = count(items[0]) or 1 if items else 1
            if len(specs) == 1:
                # The job's totals tell the defaults too.
                cpus, memory_mb = count(job.get(f"{_ASKED}ncpus")), megabytes(job.get(f"{_ASKED}mem"))
                defaults |= {"ncpus": str(cpus // number)} if cpus else {}
                defaults |= {"mem": f"{memory_mb // number}mb"} if memory_mb else {}
            pairs = (item.partition("=") for item in items if "=" in item)
            resources = {"ncpus": "1"} | defaults | {name: value.strip("\"'") for name, _, value in pairs}
            # The rest, such as mpiprocs, have no bearing on where it runs.
            known = (name for name in resources if name in self._offered or name in _BUILT_IN)
            chunks[tuple((name, resources[name]) for name in sorted(known))] += number
        return chunks

    def _pins(self, chunk: Chunk) -> list[str]:
        return [self._names.get(value) or value for name, value in chunk if name in ("host", "vnode")]

    def _request(self, chunks: Mapping[Chunk, int], times: int, apart: bool) -> Request:
        """So many times these chunks together on one host, each time on another if ``apart``."""
        total, wanted = Counter[str](), set()
        for chunk, number in chunks.items():
            for name, value in chunk:
                if name in ("ncpus", "mem") or name in self._counted:
                    total[name] += number * (megabytes(value) if name == "mem" else units(value))
                elif name not in ("host", "vnode"):
                    wanted.add((name, value))
        cpus, memory_mb = max(1, total.pop("ncpus", 1)), total.pop("mem", 0)
        gres = tuple(Gres(gres_name(name), None, number) for name, number in sorted(total.items()) if number)
        request = Request(
            cpus=cpus * times,
            tasks=times,
            cpus_per_task=cpus,
            features=(FeatureChoice(all_of([self._having(*each) for each in sorted(wanted)])),),
            required_nodes=tuple({pin: None for chunk in chunks for pin in self._pins(chunk)}),
        )
        if not apart:
            return replace(request, memory_per_cpu_mb=memory_mb // cpus, gres_per_task=gres)
        return replace(
            request,
            min_nodes=times,
            max_nodes=times,
            tasks_per_node=1,
            memory_per_node_mb=memory_mb,
            gres_per_node=gres,
        )

    def _having(self, name: str, wanted: str) -> str:
        def test(offers: Mapping[str, tuple[str, ...]]) -> bool:
            return any(_meets(value, wanted) for value in offers.get(name, ("",)))

        return self.selections.require(f"{name}={wanted}", [name], test)[0].every[0]

    def _grouped(self, choice: FeatureChoice, resource: str) -> tuple[FeatureChoice, ...]:
        """All chunks lie on vnodes with one value of the resource, whichever that is."""
        if resource not in self._offered:
            return (choice,)
        if resource not in self._groups:
            values = {value for offers in self._offers.values() for value in offers.get(resource, ())}
            self._groups[resource] = sorted({each for value in values for each in value.split(",")})
        if len(self._groups[resource]) > _MOST_GROUPS:
            return (choice,)
        labels = (self._having(resource, value) for value in self._groups[resource])
        return tuple(FeatureChoice((*choice.every, label, "&") if choice.every else (label,)) for label in labels)


def _meets(offered: str, wanted: str) -> bool:
    """A resource that a vnode lacks is false, or zero. One that starts with @ is another vnode's."""
    if offered.startswith("@") or set(wanted.split(",")) & set(offered.split(",")):
        return True
    if offered in ("", "True", "False") and (flag := truth(wanted)) is not None:
        return flag == (offered == "True")
    have, need = amount(offered or "0"), amount(wanted)
    return have is not None and need is not None and have >= need
