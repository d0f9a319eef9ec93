"""Running Grid Engine's commands."""

import re
import time
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from clues_engine.lrms.connector import Memory
from clues_engine.lrms.memory import recall, remember
from clues_engine.lrms.output import Output
from clues_engine.lrms.sge.config import Config
from clues_engine.lrms.sge.machines import DISABLED, ORPHANED, Machine
from clues_engine.lrms.sge.memos import NO_MEMO, Memo
from clues_engine.lrms.sge.records import Entry, Listing
from clues_engine.lrms.sge.snapshot import assemble
from clues_engine.lrms.sge.xml_listings import read_xml, without_secrets
from clues_engine.lrms.tools import Tools
from clues_engine.model.cluster import Snapshot
from clues_engine.model.errors import SchedulerError
from clues_engine.model.scheduler import ToolAccess

# `qstat -j` prints kilobytes for each job, and its ids must fit one argument.
MAX_DETAILED_JOBS = 5000

_ENVIRONMENT = {"TZ": "UTC0"}
_DETAILS = "qstat-j.xml"
_NONE_DEFINED = re.compile(rb"\s*no .*(defined|found)", re.IGNORECASE)
_ALREADY = re.compile(r'"([^"]+)" is already in the specified state')


class GridEngine:
    def __init__(self, access: ToolAccess, memory: Memory) -> None:
        self._tools, self._memory = Tools(access, _ENVIRONMENT), memory
        self._release = ""
        self._machines: dict[str, Machine] = {}  # as last read

    def read(self, expected: Collection[str] = ()) -> Snapshot:
        config, listings = self._ask()
        known = recall(self._memory, Memo)
        snapshot, machines = assemble(list(listings.values()), Config([config]), known, time.time())
        self._machines = {each.name: each for each in machines}
        # An instance that is hidden from us has not been seen enabled.
        doubted = {node.name for node in snapshot.nodes if node.blind}
        remember(self._memory, {each.name: each.memo for each in machines if each.name not in doubted})
        return snapshot

    def close(self, names: Collection[str], reason: str) -> None:
        known, wanted = recall(self._memory, Memo), {}
        for name in names:
            if name not in self._machines:
                raise SchedulerError(f"Grid Engine has no host {name}")
            instances = self._machines[name].host.instances
            wanted[name] = [queue for queue, each in instances.items() if not {DISABLED, ORPHANED} & set(each.letters)]
            memo = known.get(name, NO_MEMO)
            disabled = tuple(dict.fromkeys([*memo.disabled, *wanted[name]]))
            known[name] = replace(memo, disabled=disabled, reason=reason, closed_at=time.time())
        batches = self._tools.batches([f"{queue}@{name}" for name, queues in wanted.items() for queue in queues])
        remember(self._memory, {name: known[name] for name in names})
        for batch in batches:
            command = ("qmod", "-d", *batch)
            done = self._tools.run(*command)
            # Someone else has disabled these since we looked.
            self._forget(_ALREADY.findall((done.stdout + done.stderr).decode(errors="replace")))
            self._tools.checked(command, done)

    def open(self, names: Collection[str]) -> None:
        known = recall(self._memory, Memo)
        ours = [f"{queue}@{name}" for name in names for queue in known.get(name, NO_MEMO).disabled]
        for batch in self._tools.batches(ours):
            self._tools.output("qmod", "-e", *batch)
            self._forget(batch)

    def _forget(self, instances: Collection[str]) -> None:
        known, changed = recall(self._memory, Memo) if instances else {}, {}
        for queue, _, name in (each.partition("@") for each in instances):
            if memo := known.get(name):
                changed[name] = known[name] = replace(memo, disabled=tuple(q for q in memo.disabled if q != queue))
        remember(self._memory, changed)

    def capture(self) -> dict[str, bytes]:
        config, listings = self._ask()
        return {"qconf.txt": config.data} | {
            name: without_secrets(each.output) if name == _DETAILS else each.output.data
            for name, each in listings.items()
        }

    def advice(self) -> list[tuple[bool, str]]:
        config = Config([self._config()])
        findings = [(True, f"Grid Engine is {self._release or 'of an unknown release'}")]
        account = self._tools.account()
        staff = [*self._qconf_list("-sm").split(), *self._qconf_list("-so").split()]
        if account in staff:
            findings.append((True, f"{account} may disable queues and see all jobs"))
        elif any(each.startswith("@") for each in staff):
            findings.append((True, f"{account} may disable queues only if it is in a user set of `qconf -so` or `-sm`"))
        else:
            remedy = f"run `qconf -ao {account}`, or set clues_sge_sudo"
            findings.append((False, f"{account} is no operator or manager, so it cannot disable queues; {remedy}"))
        if later := [name for name, each in config.queues.items() if "enabled" in each.get("initial_state", "")]:
            problem = f"The initial_state of {', '.join(later)} lets jobs onto a node that boots, before it is checked"
            findings.append((False, f"{problem}; run `qconf -mattr queue initial_state default {later[0]}`"))
        return findings

    def _ask(self) -> tuple[Output, dict[str, Listing]]:
        config = self._config()
        listings = {"qhost.xml": self._listing("qhost", "-F", "-q", "-xml")}
        # -u and -s overrule those in an sge_qstat file.
        queue = listings["qstat.xml"] = self._listing("qstat", "-u", "*", "-s", "prs", "-f", "-r", "-xml")
        summary = listings["qrstat.xml"] = self._listing("qrstat", "-u", "*", "-xml")
        if summary.bookings:
            listings["qrstat-ar.xml"] = self._listing("qrstat", "-ar", ",".join(summary.bookings), "-xml")
        if numbers := _worth_details(queue.entries or ()):
            listings[_DETAILS] = self._listing("qstat", "-j", ",".join(numbers), "-xml")
        return config, listings

    def _listing(self, *command: str) -> Listing:
        return read_xml(self._tools.output(*command))

    def _config(self) -> Output:
        tools = self._tools
        master = tools.output("qconf", "-sss").text().split()
        if not self._release:
            self._release = tools.run("qconf", "-help").stdout.decode(errors="replace").partition("\n")[0].strip()
        text = f"release {self._release}\nmaster {master[0] if len(master) == 1 else ''}\ntimezone UTC\n"
        text += tools.output("qconf", "-sconf", "-ssconf", "-sq", "*", "-sc").text() + self._qconf_list("-srqs")
        config = Config([Output("the reply to `qconf`", text.encode())])
        usersets = config.mentioned("user_lists", "xuser_lists")
        for rule in (rule for rules in config.quotas for rule in rules):
            usersets.update(re.findall(r"@([^\s,{}*?\[]+)(?![^\s,}])", re.split(r"\bhosts\b", rule)[0]))
        named = {"-sp": config.mentioned("pe_list"), "-su": usersets, "-shgrp": self._qconf_list("-shgrpl").split()}
        if options := [word for option, names in named.items() for name in sorted(names) for word in (option, name)]:
            text += tools.output("qconf", *options).text()
        return Output("the reply to `qconf`", text.encode())

    def _qconf_list(self, option: str) -> str:
        """qconf takes an empty list for an error."""
        done = self._tools.run("qconf", option)
        if _NONE_DEFINED.match(done.stderr or done.stdout):
            return ""
        return self._tools.checked(("qconf", option), done).text()


def _worth_details(entries: Iterable[Entry]) -> list[str]:
    """Waiting jobs. First come arrays, which may have a limit, and those of priority 0, which may have a start time."""
    waiting = [each for each in entries if not each.instance and not {"h", "E"} & set(each.letters)]
    waiting.sort(key=lambda each: not each.tasks and each.priority > 0)
    return list({each.number: None for each in waiting})[:MAX_DETAILED_JOBS]
