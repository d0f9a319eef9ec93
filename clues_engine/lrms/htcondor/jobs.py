"""Jobs from their ads: what each needs, and why it waits."""

import re
from collections.abc import Hashable, Mapping
from math import ceil

from clues_engine.lrms.htcondor.ads import Ad, Expr, number, words
from clues_engine.lrms.htcondor.evaluation import evaluate
from clues_engine.lrms.htcondor.machines import BUILT_IN, SLOT
from clues_engine.lrms.htcondor.matching import Matching
from clues_engine.model.job import FINISHED, FeatureChoice, Gres, Job, JobState, Request, Wait

# What is read here, and what the requirements that condor_submit writes refer to.
ATTRIBUTES = (
    *("MyType", "ClusterId", "ProcId", "GlobalJobId", "JobStatus", "JobUniverse", "JobPrio", "Owner", "AcctGroup"),
    *("QDate", "JobCurrentStartDate", "RemoteHost", "RemoteHosts", "MinHosts", "HoldReasonCode", "LastRejMatchReason"),
    *("DeferralTime", "DeferralPrepTime", "DeferralWindow", "ScheddInterval", "Requirements", "RequestCpus"),
    *("RequestMemory", "RequestDisk", "RequestGPUs", "RequireGPUs", "DiskUsage", "ImageSize", "MemoryUsage"),
    *("ResidentSetSize", "FileSystemDomain", "Machine"),
)
IDLE, HELD = 1, 5

_STATES = {IDLE: JobState.PENDING, 2: JobState.RUNNING, 3: JobState.CANCELLED, 4: JobState.COMPLETED}
_STATES |= {HELD: JobState.PENDING, 6: JobState.COMPLETING, 7: JobState.SUSPENDED}
_NO_SLOT = {7: "scheduler", 9: "grid", 12: "local"}
_PARALLEL = 11
_ANYWHERE = (FeatureChoice(),)


def schedd_of(ad: Ad) -> str:
    return words(ad, "globaljobid").partition("#")[0]


class Jobs:
    def __init__(self, matching: Matching, machines: Mapping[str, str], has_one_schedd: bool, now: float) -> None:
        """``machines`` has each machine under what follows the last @ in its slots' names."""
        self._matching, self._machines, self._has_one_schedd, self._now = matching, machines, has_one_schedd, now
        self._extras = [name for name in matching.resources if name not in BUILT_IN]
        self._requests: dict[Hashable, Request] = {}

    def job(self, ad: Ad) -> Job:
        state = _STATES.get(int(number(ad, "jobstatus") or 0), JobState.UNKNOWN)
        cluster = f"{'' if self._has_one_schedd else schedd_of(ad) + '/'}{ad.get('clusterid')}"
        eligible_at = self._amount(ad, "deferraltime") - self._amount(ad, "deferralpreptime")
        wait, reason = self._wait(ad, eligible_at) if state is JobState.PENDING else (None, "")
        seeks = wait in (Wait.NODES, Wait.TURN, Wait.BEGIN_TIME)
        features = self._matching.features(ad, max(self._now, eligible_at)) if seeks else _ANYWHERE
        is_placed = state is not JobState.PENDING and state not in FINISHED
        slots = re.findall(r"[^\s,]+", f"{words(ad, 'remotehost')},{words(ad, 'remotehosts')}") if is_placed else ()
        hosts = (slot.rpartition("@")[2] for slot in slots)
        return Job(
            id=f"{cluster}.{ad.get('procid', 0)}",
            state=state,
            request=self._request(ad, features),
            wait=wait,
            reason=reason,
            priority=int(number(ad, "jobprio") or 0),
            nodes=tuple(dict.fromkeys(self._machines.get(host.lower(), host) for host in hosts)),
            user=words(ad, "owner"),
            account=words(ad, "acctgroup"),
            submit_at=number(ad, "qdate"),
            eligible_at=eligible_at if eligible_at > 0 else None,
            start_at=None if state is JobState.PENDING else number(ad, "jobcurrentstartdate"),
        )

    def _wait(self, ad: Ad, eligible_at: float) -> tuple[Wait, str]:
        if ad["jobstatus"] == HELD:
            return Wait.HELD, f"held with code {number(ad, 'holdreasoncode') or 0:g}"
        if universe := _NO_SLOT.get(int(number(ad, "jobuniverse") or 0)):
            return Wait.LIMIT, f"a job of the {universe} universe needs no slot"
        if eligible_at > self._now:
            return Wait.BEGIN_TIME, "deferred"
        # Group quotas and users' shares grow with the pool, so they are no limit that more machines would not lift.
        reason = words(ad, "lastrejmatchreason").strip()[:200]
        return Wait.LIMIT if "concurrency limit" in reason else Wait.NODES if reason else Wait.TURN, reason

    def _amount(self, ad: Ad, name: str) -> int:
        """Zero where it depends on the slot."""
        if isinstance(value := ad.get(name), Expr):
            ad = {name: evaluate(value.text, ad, {}, self._now)}
        return 0 if value is None else max(0, ceil(number(ad, name) or 0))

    def _request(self, ad: Ad, features: tuple[FeatureChoice, ...]) -> Request:
        slots = max(1, self._amount(ad, "minhosts")) if ad.get("jobuniverse") == _PARALLEL else 1
        cpus, memory_mb = max(1, self._amount(ad, "requestcpus")), self._amount(ad, "requestmemory")
        extras = [self._amount(ad, f"request{name}") for name in self._extras]
        if (key := (slots, cpus, memory_mb, id(features), *extras)) not in self._requests:
            amounts = (*zip(self._extras, extras, strict=True), (SLOT, 1))
            gres, is_single = tuple(Gres(name, None, count) for name, count in amounts if count), slots == 1
            self._requests[key] = Request(
                max_nodes=slots,
                cpus=cpus * slots,
                tasks=slots,
                cpus_per_task=cpus,
                memory_per_node_mb=memory_mb if is_single else 0,
                memory_per_cpu_mb=0 if is_single else -(-memory_mb // cpus),
                gres_per_node=gres if is_single else (),
                gres_per_task=() if is_single else gres,
                features=features,
            )
        return self._requests[key]
