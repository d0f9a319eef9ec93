"""What a job asks for: its slots, and the requirement string that LSF has combined from its own and its queue's."""

import re
from collections.abc import Collection, Sequence
from itertools import filterfalse
from math import ceil

from msgspec.structs import replace

from clues_engine.lrms.lsf.groups import Groups
from clues_engine.lrms.lsf.hosts import Machine
from clues_engine.lrms.lsf.tables import Row
from clues_engine.lrms.lsf.values import count, number, run_limit_s
from clues_engine.lrms.pieces import all_of
from clues_engine.lrms.selections import Selections
from clues_engine.model.job import FeatureChoice, Gres, Request
from clues_engine.placement.expression import Facts, Value
from clues_engine.placement.parser import parse_for_job
from clues_engine.placement.requirement import Requirement, RequirementError, Share
from clues_engine.placement.resources import LOAD_INDICES, MEGABYTES, STATIC

_READ = ("QUEUE", "NREQ_SLOT", "MIN_REQ_PROC", "COMBINED_RESREQ", "EFFECTIVE_RESREQ", "RES_REQ", "EXCLUSIVE")
_KEYS = (*_READ, "ASK_HOSTS", "RSVID", "GPU_NUM", "RUNTIMELIMIT")
_GPUS = ("ngpus_physical", "ngpus_excl_p", "ngpus_excl_t")
# What a host has free once it is up and empty.
_WHEN_EMPTY = {"mem": "maxmem", "swp": "maxswp", "tmp": "maxtmp"}
_DEFINED = re.compile(r"defined\s*\(\s*(\w+)")
_MOST = 1 << 50


class Requests:
    def __init__(self, machines: Sequence[Machine], groups: Groups, licences: Collection[str], settings: Row) -> None:
        self._groups, self._licences = groups, licences
        self._unit_mb = MEGABYTES.get(settings.get("LSF_UNIT_FOR_LIMITS", "M")[:1].upper(), 1)
        self._per_task = "Y" in (settings.get(f"RESOURCE_RESERVE_PER_{each}", "").upper() for each in ("TASK", "SLOT"))
        self._described = {*LOAD_INDICES, *STATIC, *(name for each in machines for name in each.features)}
        # A host tells these only while it is up, and we may have lost what it told.
        self._knows_memory = all("MAXMEM" in each.facts for each in machines if each.ours)
        self._knows_gpus = any("NGPUS" in each.facts for each in machines) or not machines
        self._hosts = {each.name: self._facts(each) for each in machines}
        self.selections = Selections(self._hosts)
        self._known: dict[tuple[str | None, ...], tuple[Request, ...]] = {}

    def __call__(self, job: Row) -> tuple[Request, ...]:
        if (known := self._known.get(key := tuple(map(job.get, _KEYS)))) is None:
            known = self._known[key] = self._work_out({key: job[key] for key in _KEYS if job.get(key, "-") != "-"})
        return known

    def _facts(self, machine: Machine) -> dict[str, Value]:
        """None is what cannot be known before the host is awake, and counts as met."""
        shown, facts = machine.facts, dict[str, Value].fromkeys((*LOAD_INDICES, *STATIC))
        facts |= {"hname": machine.name, "type": shown.get("TYPE"), "model": shown.get("MODEL"), "server": 1}
        facts |= {name: number(shown.get(name.upper())) for name in ("cpuf", "ncpus")}
        for free, total in _WHEN_EMPTY.items():
            size_mb = number(shown.get(total.upper()))
            facts[free] = facts[total] = None if size_mb is None else size_mb / self._unit_mb
        return facts | dict.fromkeys(machine.features, 1)

    def _work_out(self, job: Row) -> tuple[Request, ...]:
        slots = count(job.get("MIN_REQ_PROC")) or count(job.get("NREQ_SLOT")) or 1
        try:
            choices = parse_for_job(job.get("COMBINED_RESREQ") or job.get("EFFECTIVE_RESREQ") or job.get("RES_REQ", ""))
        except RequirementError:
            # LSF took it, so the fault is ours, and any host may be the one.
            choices = ((Share(None, Requirement()),),)
        found = self.selections.found
        possible = (each for each in choices if all(found[label] for share in each for label in self._labels(share)))
        shares = next(possible, choices[0])
        rest = slots - sum(share.slots or 0 for share in shares)
        requests = []
        for share in shares:
            labels = [*self._labels(share), *self._asked_hosts(job.get("ASK_HOSTS", ""))]
            request = self._laid_out(share.requirement, share.slots or max(1, rest), count(job.get("GPU_NUM")))
            whole = replace(
                request,
                partitions=(job["QUEUE"],) if job.get("QUEUE") else (),
                features=(FeatureChoice(all_of(labels)),),
                exclusive=job.get("EXCLUSIVE", "").lower() in ("y", "yes", "exclusive"),
                reservations=(job["RSVID"],) if job.get("RSVID") else (),
                time_limit_s=run_limit_s(job.get("RUNTIMELIMIT", "")),
            )
            requests.append(whole)
        return tuple(requests)

    def _labels(self, share: Share) -> tuple[str, ...]:
        requirement = share.requirement
        if not requirement.select:
            return ()
        unseen = dict.fromkeys(requirement.selected_by() - self._described)
        # Of a resource that lshosts does not show, we know neither the value nor whether the host has it.
        guesses = [unseen]
        if doubted := set(_DEFINED.findall(requirement.text)) & unseen.keys():
            guesses.append(dict.fromkeys(unseen.keys() - doubted))

        def test(facts: Facts) -> bool:
            return any(requirement.admits({**guess, **facts}) for guess in guesses)

        label = " && ".join(f"({term.text})" if "||" in term.text else term.text for term in requirement.select)
        keys, found = requirement.selected_by(), self.selections.found
        if "hname" not in keys:
            return self.selections.require(label, keys, test)[0].every
        if (label := f"({label})") not in found:
            # Hosts that it does not name are alike in this, so they need not be asked one by one.
            nameless = self.selections.require(
                f"{label} elsewhere", keys - {"hname"}, lambda f: test({**f, "hname": "?"})
            )
            named = {host: test(self._hosts[host]) for key in sorted(keys) if (host := self._groups.host(key))}
            others = filterfalse(named.__contains__, found.pop(nameless[0].every[0]))
            found[label] = (*others, *filter(named.get, named))
        return (label,)

    def _asked_hosts(self, text: str) -> list[str]:
        if text:
            self.selections.found[f"(-m {text})"] = self._groups.members(text)
        return [f"(-m {text})"] if text else []

    def _laid_out(self, requirement: Requirement, slots: int, gpus: int) -> Request:
        on_host = slots if requirement.one_host else min(slots, requirement.per_host or slots)
        is_free = slots > 1 and not (requirement.one_host or requirement.per_host)
        per_host, per_slot = self._usage(requirement, slots)
        licences = tuple(
            (name, ceil(per_host.get(name, 0) + per_slot.get(name, 0) * slots))
            for name in (per_host | per_slot)
            if name in self._licences
        )
        unit_mb = self._unit_mb if self._knows_memory else 0
        gpus_per_slot = ceil(max(per_slot.get(name, 0) for name in _GPUS))
        gpus = 0 if gpus_per_slot else ceil(max(gpus, *(per_host.get(name, 0) for name in _GPUS)))
        request = Request(
            cpus=slots,
            memory_per_node_mb=int(per_host.get("mem", 0) * unit_mb),
            memory_per_cpu_mb=int(per_slot.get("mem", 0) * unit_mb),
            licences=(licences,) if licences else (),
        )
        if is_free:
            return replace(
                request, tasks=slots, gres_per_node=self._gpus(gpus), gres_per_task=self._gpus(gpus_per_slot)
            )
        hosts = -(-slots // on_host)
        return replace(
            request,
            min_nodes=hosts,
            max_nodes=hosts,
            tasks=slots,
            tasks_per_node=on_host,
            gres_per_node=self._gpus(gpus or gpus_per_slot * on_host),
        )

    def _usage(self, requirement: Requirement, slots: int) -> tuple[dict[str, float], dict[str, float]]:
        """What is reserved once on each host, and for each slot. Of alternatives, LSF tries the first one first."""
        per_host: dict[str, float] = {}
        per_slot: dict[str, float] = {}
        for usage in requirement.rusage[0] if requirement.rusage else ():
            name, amount = usage.resource.name, min(usage.amount, _MOST)
            if usage.per == "job" and name == "mem" and not requirement.one_host:
                per_slot[name] = amount / slots
            elif usage.per == "task" or (usage.per is None and self._per_task and name not in _GPUS):
                per_slot[name] = amount
            else:
                per_host[name] = amount
        return per_host, per_slot

    def _gpus(self, number: int) -> tuple[Gres, ...]:
        return (Gres("gpu", None, number),) if number and self._knows_gpus else ()
