"""The image store, which only root on a node can read: listing it, pruning it and measuring it."""

import time
from collections.abc import Collection
from typing import Any

from clues_engine.control.errands.links import Links, Message
from clues_engine.control.work import Work
from clues_engine.lrms.managers import Managers
from clues_engine.lrms.slurm import Slurm
from clues_engine.lrms.slurm.moves import Moves
from clues_engine.model.cluster import Saving
from clues_engine.model.errand import Calibration, Listing
from clues_engine.model.errors import CluesError, InputError
from clues_engine.model.site import Site

_LOGIN_S, _ANSWER_S, _PROBE_S = 30, 300, 900
_TRIES = 3
# An image that is younger than this may be of a job that the queue did not hold yet.
_FRESH_S = 60
_LARGER = 4


def look_after(work: Work, errand: Listing, links: Links) -> list[dict[str, Any]]:
    """Through the first host that answers."""
    asked = prune_request(work, errand.check) if errand.prune else {"do": "list"}
    failure = ""
    for name in list(work.hosts)[:_TRIES]:
        links.open(name)
        answer = links.ask([name], "answer", _ANSWER_S, **asked)[name]
        if answer["event"] == "answer":
            return list(answer["value"])
        failure = f"{name}: {answer['message']}"
    raise CluesError(failure)


def prune_request(work: Work, check: bool = False) -> Message:
    """A queue that cannot be seen whole would pass for jobs that have finished."""
    started_at = time.time()
    if blind := Slurm(work.slurm).read().blind:
        raise CluesError(f"no image is removed, as {blind}")
    keep = sorted(Moves(work.slurm).queued_ids())
    return {"do": "prune", "keep": keep, "age_s": time.time() - started_at + _FRESH_S, "check": check}


def calibrate(work: Work, errand: Calibration, links: Links) -> dict[str, Any]:
    """Each writer is a host of its own. The figures between those that are measured lie on straight lines."""
    asked = list(work.hosts)[-errand.most_writers :]
    for name in asked:
        links.open(name)
    offers = links.ask(asked, "offer", _LOGIN_S)
    hosts = [name for name, each in offers.items() if each["event"] == "offer"]
    if not hosts:
        name, first = next(iter(offers.items()))
        raise CluesError(f"{name}: {first['message']}")

    def measure(writers: int, size_mb: float) -> dict[str, float]:
        answers = links.ask(
            hosts[:writers], "answer", _PROBE_S + _LOGIN_S, do="probe", size_mb=size_mb, within_s=_PROBE_S
        )
        for name, each in answers.items():
            if each["event"] == "error":
                raise CluesError(f"{name}: {each['message']}")
        slowest_s = max(float(each["value"]) for each in answers.values())
        return {"writers": writers, "total_mb": writers * size_mb, "mb_s": round(writers * size_mb / slowest_s, 2)}

    counts = sorted({*(1 << power for power in range(len(hosts).bit_length())), len(hosts)})
    points = [measure(count, errand.size_mb) for count in counts]
    best = max(points, key=lambda each: each["mb_s"])
    large = measure(int(best["writers"]), _LARGER * errand.size_mb)
    # Larger images also spread the cost of starting, which is no reason to expect more than was measured.
    factor = round(min(1, large["mb_s"] / best["mb_s"]), 2)
    return {
        "measurements": [*points, large],
        "aggregate_mb_s": [_between(points, count) for count in range(1, len(hosts) + 1)],
        "size_factors": [[best["total_mb"], 1], [large["total_mb"], factor]] if factor < 0.95 else [],
        "unreachable": {name: each["message"] for name, each in offers.items() if each["event"] == "error"},
    }


def _between(points: list[dict[str, float]], count: int) -> float:
    high = next(each for each in points if each["writers"] >= count)
    low = next(each for each in reversed(points) if each["writers"] <= count)
    share = (count - low["writers"]) / ((high["writers"] - low["writers"]) or 1)
    return round(low["mb_s"] + share * (high["mb_s"] - low["mb_s"]), 2)


def hosts_with_a_store(site: Site, limit: Collection[str] | None) -> list[str]:
    """Those that are up, the cluster's own nodes before its workstations."""
    hosts = [host for host in site.hosts if host.keeps_images and (limit is None or host.name in limit)]
    if not hosts:
        raise InputError("none of these hosts has a store; set clues_checkpoint_store")
    nodes = Managers(site.managers).read(site.hosts).nodes
    up = {node.name for node in nodes if node.is_heard() and node.saving is not Saving.STOPPING}
    if not (awake := [host for host in hosts if host.node_name in up]):
        raise CluesError(
            f"the store is reached through a node, and none is awake; run `clues poweron --wait {hosts[0].name}`"
        )
    return [host.name for host in sorted(awake, key=lambda host: host.lending is not None)]
