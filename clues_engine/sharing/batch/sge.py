"""Grid Engine: qsub, qstat, qacct and qdel."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import ceil

from clues_engine.lrms.sge.config import Config, words
from clues_engine.lrms.sge.values import MB, is_size, number
from clues_engine.lrms.sge.xml_listings import read_xml
from clues_engine.model.errors import InputError
from clues_engine.placement.expression import Facts, Value
from clues_engine.sharing.batch.manager import Manager, clock, options
from clues_engine.sharing.batch.order import MEMORY, Need, Order, Plan
from clues_engine.sharing.batch.results import BatchJob, State
from clues_engine.sharing.batch.script import Dialect

_OWN = r"SGE_(?!ROOT$|CELL$)\w+|JOB_(ID|NAME|SCRIPT)|N(SLOTS|HOSTS|QUEUES)|PE(_HOSTFILE)?|QUEUE|RESTARTED|REQUEST"
_MEMORIES = ("mem_free", "m_mem_free", "virtual_free", "h_rss", "h_vmem")
_LETTERS: tuple[tuple[str, State], ...] = (("E", "held"), ("sST", "suspended"), ("rt", "running"), ("h", "held"))
_OVER_A_LIMIT = "37"
# -hold_jid waits for a job's end, however that came. The accounts tell how, some seconds later.
_SUCCEEDED = """for clues_job in {ids}; do
  clues_tries=0
  until clues_record=$("$SGE_BINARY_PATH/qacct" -j $clues_job 2>/dev/null) || [ $clues_tries = {tries} ]; do
    clues_tries=$((clues_tries + 1)); sleep 3
  done
  echo "$clues_record" | awk '$1 == "failed" {{f = $2}} $1 == "exit_status" {{e = $2}} END {{exit (f e) != "00"}}' ||
    {{ echo "clues: not run, as qacct does not show that job $clues_job succeeded" >&2; exit 1; }}
done"""
_STATUS = """clues_status=$?
case $clues_status in 99|100)
  echo "clues: exit status $clues_status becomes 1, as Grid Engine would queue the job again" >&2; exit 1
esac
exit $clues_status"""


class GridEngine(Manager):
    CANCEL, SUBMITTED, ID = "qdel", r"^(\d+)$", r"\d+(\.\d+)?"
    NOT_IN_NAMES, LAG_S = r"[^A-Za-z0-9_.+=-]", 90

    def dialect(self, order: Order, plan: Plan) -> Dialect:
        ids = " ".join(each.partition(".")[0] for each in order.after)
        before = _SUCCEEDED.format(ids=ids, tries=self.LAG_S // 3) if ids else ""
        return Dialect("$JOB_ID", _OWN, before=before, after=_STATUS)

    @cached_property
    def _config(self) -> Config:
        cell = self._output("qconf", "-sq", "*", "-sc")
        named = options(*(("-sp", name) for name in sorted(Config([cell]).mentioned("pe_list"))))
        return Config([cell, *([self._output("qconf", *named)] if named else [])])

    def argv(self, order: Order, plan: Plan, notes: list[str]) -> list[str]:
        resources = [self._on_hosts(need, plan, notes) for need in plan.needs]
        for name, count in plan.licences.items():
            is_per_slot = self._consumed(name) == "YES"
            resources.append(self._amount(name, count / plan.tasks if is_per_slot else count))
        resources += [f"h_rt={clock(order.time_limit_s)}"] if order.time_limit_s else []
        queues = (order.queue or "*").split(",")
        if plan.excluded and "@" in (order.queue or ""):
            raise InputError("the queue names hosts, and so does the requirement or -m; give the queue's name alone")
        instances = ",".join(f"{queue}@{node.name}" for queue in queues for node in plan.allowed)
        return [
            *("qsub", "-terse", "-C", "", "-b", "n", "-S", "/bin/sh", "-wd", "/", "-o", os.devnull, "-j", "y"),
            *options(
                ("-N", self.job_name(order, notes)),
                ("-q", instances if plan.excluded else order.queue),
                ("-l", ",".join(resources)),
                ("-hold_jid", ",".join(each.partition(".")[0] for each in order.after)),
            ),
            *(("-pe", self._environment(order, plan), str(plan.tasks)) if plan.tasks > 1 else ()),
        ]

    def _consumed(self, name: str) -> str:
        return self._config.complexes[name].consumed if name in self._config.complexes else "NO"

    def _amount(self, name: str, amount: float) -> str:
        kind = self._config.complexes[name].type if name in self._config.complexes else "INT"
        return f"{name}={amount:.3f}" if kind == "DOUBLE" else f"{name}={ceil(amount)}{'M' * (kind == 'MEMORY')}"

    def _on_hosts(self, need: Need, plan: Plan, notes: list[str]) -> str:
        name = need.name
        if name == MEMORY:
            name = next((each for each in _MEMORIES if self._consumed(each) != "NO"), _MEMORIES[0])
        if self._consumed(name) == "NO":
            notes.append(f"this cell does not count memory, so rusage only waits for {name}, and reserves none")
            return self._amount(name, need.on_host(plan.tile or 1))
        if self._consumed(name) == "YES":
            return self._amount(name, need.per_task + (need.per_host and need.per_host / plan.tile_for(need)))
        if self._consumed(name) == "JOB" and plan.tile != plan.tasks:
            notes.append(f"Grid Engine reserves {name} only on the job's first host")
        return self._amount(name, need.on_host(plan.tile_for(need) if need.per_task else 0))

    def _environment(self, order: Order, plan: Plan) -> str:
        """The parallel environment whose allocation rule is the span."""
        config, asked = self._config, (order.queue or "").split(",")
        offered = {
            name
            for node in plan.allowed
            for queue in node.partitions
            if queue in config.queues and (queue in asked or not set(asked) <= config.queues.keys())
            for name in words(config.setting(queue, "pe_list", node.name))
        }
        if plan.tile is None:
            rules = ["$fill_up", "$round_robin", *(["$pe_slots"] if len(plan.picked) <= 1 else []), "1"]
        elif plan.tasks % plan.tile:
            raise InputError(f"Grid Engine fills all hosts alike, and {plan.tasks} is no multiple of {plan.tile}")
        else:
            rules = [*(["$pe_slots"] if plan.tile == plan.tasks else []), str(plan.tile)]
        has = {name: each.get("allocation_rule") for name, each in config.environments.items()}
        for rule in rules:
            if fitting := [name for name in has if has[name] == rule and (name in offered or not plan.allowed)]:
                return fitting[0]
        others = ", ".join(f"{name} ({rule})" for name, rule in has.items()) or "none"
        raise InputError(
            f"no parallel environment of these hosts has the allocation rule {rules[0]}; there are {others}"
        )

    def more_facts(self) -> Mapping[str, Facts]:
        hosts = read_xml(self._output("qhost", "-F", "-xml")).hosts or {}
        found: dict[str, dict[str, Value]] = {}
        for name, host in hosts.items():
            fixed = {key: text for key, (origin, text) in host.resources.items() if origin[1:] == "f" or key == "arch"}
            facts = found[name] = {key: _value(text) for key, text in fixed.items()}
            # What a host reports is not known while it sleeps.
            facts.setdefault("arch", None)
            if (swap := number(host.figures.get("swap_total", ""))) is not None:
                facts["maxswp"] = swap / MB
        # A snapshot counts these in thousandths.
        doubles = {name for name, each in self._config.complexes.items() if each.type == "DOUBLE"}
        for node in self.snapshot.nodes:
            found.setdefault(node.name, {}).update({g.name: g.count / 1000 for g in node.gres if g.name in doubles})
        return found

    def unfinished(self, user: str | None) -> list[BatchJob]:
        jobs: dict[str, BatchJob] = {}
        for row in self._output("qstat", "-u", user or "*", "-s", "prs", "-g", "t", "-xml").xml().iter("job_list"):
            letters, task = row.findtext("state", ""), row.findtext("tasks")
            queue, _, host = row.findtext("queue_name", "").partition("@")
            job = BatchJob(
                id=row.findtext("JB_job_number", "") + (f".{task}" if task else ""),
                state=next((state for some, state in _LETTERS if set(some) & set(letters)), "pending"),
                user=row.findtext("JB_owner", ""),
                name=row.findtext("JB_name", ""),
                queue=queue,
                reason="it is in error; see `qstat -j`" if "E" in letters else "",
            )
            job = jobs.get(job.id, job)
            jobs[job.id] = replace(job, hosts=(*job.hosts, host)) if host and host not in job.hosts else job
        return list(jobs.values())

    def find(self, ids: Sequence[str]) -> list[BatchJob]:
        jobs = self.unfinished(None)
        listed = {part for job in jobs for part in (job.id, job.id.partition(".")[0])}
        for job_number in {each.partition(".")[0]: None for each in ids if each not in listed}:
            # It fails alike for a job that it does not know and in a cell where none has ended.
            ended = {job.id: job for job in _accounted(self._run("qacct", "-j", job_number).stdout)}
            jobs += [job for job in ended.values() if job.id not in listed]
        return jobs


def _value(text: str) -> Value:
    amount = number(text)
    return text if amount is None else amount / MB if is_size(text) else amount


def _accounted(data: bytes) -> Iterator[BatchJob]:
    for block in re.split(r"^={10,}$", data.decode(errors="replace"), flags=re.MULTILINE):
        record = dict(re.findall(r"^(\w+) +(.*?) *$", block, re.MULTILINE))
        if "jobnumber" not in record or record.get("pe_taskid", "NONE") != "NONE":
            continue
        failure, _, why = record.get("failed", "0").partition(" ")
        status = re.match(r"\d+", record.get("exit_status", ""))
        code, task = int(status[0]) if status else None, record.get("taskid", "")
        state: State = "timeout" if failure == _OVER_A_LIMIT else "done" if failure == "0" and code == 0 else "failed"
        yield BatchJob(
            id=record["jobnumber"] + (f".{task}" if task.isdecimal() else ""),
            state=state,
            user=record.get("owner", ""),
            name=record.get("jobname", ""),
            queue=record.get("qname", ""),
            hosts=tuple(record.get("hostname", "").split()),
            reason=why.strip(" :"),
            returncode=code if code or state == "done" else None,
        )
