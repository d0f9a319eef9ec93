"""A pass's part in hooks: noting which are due, and having them run."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from clues_engine.control.observe import Outlook
from clues_engine.control.outbox import Outbox
from clues_engine.control.work import Journal, Outcome, Work
from clues_engine.model.hook import Call, Hook
from clues_engine.model.site import Site
from clues_engine.model.state import Record
from clues_engine.power import hooks

# Runs calls for different hosts side by side, and returns an outcome for each.
RunHooks = Callable[[Sequence[Call]], Sequence[Outcome]]

AT_ONCE = 32
# After so long, the calls that are left wait for the next pass, which may have nodes to wake.
PATIENCE_S = 120


def noticed(site: Site, outlook: Outlook) -> tuple[list[Call], dict[str, Record]]:
    """The calls for what a pass has found, and the records of the hosts that have hooks."""
    hosts = {host.name: host for host in site.hosts if host.hooks}
    nodes = {node.name: node for node in outlook.snapshot.nodes} if hosts else {}
    entries = defaultdict(list)
    for entry in outlook.plan.entries:
        entries[entry.node].append(entry)
    calls, records = hooks.after_wishes(hosts, outlook.tray.new), {}
    for name, host in hosts.items():
        before = outlook.state.records.get(name) or Record()
        after = outlook.plan.records.get(name, before)
        more, records[name] = hooks.after_look(host, nodes.get(host.node_name), before, after, entries[name])
        calls += more
    return calls, records


def due(site: Site, outbox: Outbox, limit: Collection[str] | None) -> tuple[str, ...]:
    """The hosts whose calls this pass is to make. Calls to a hook that is gone are dropped."""
    if not (waiting := outbox.waiting()):
        return ()
    hooked = {(host.name, hook) for host in site.hosts if not host.dry_run for hook in host.hooks}
    outbox.remove(key for key, call in waiting.items() if (call.host, call.hook) not in hooked)
    names = (call.host for call in waiting.values() if (call.host, call.hook) in hooked)
    return tuple(dict.fromkeys(name for name in names if limit is None or name in limit))


class Hooks:
    def __init__(self, work: Work, journal: Journal, run: RunHooks) -> None:
        self._work, self._journal, self._run = work, journal, run

    def before(self, hook: Hook, names: Collection[str]) -> dict[str, Outcome]:
        """Run a hook now for those of these hosts that have it."""
        calls = [call for name in names for call in hooks.call(self._work.hosts[name], hook)]
        outcomes: dict[str, Outcome] = {}
        for start in range(0, len(calls), AT_ONCE):
            self._journal.prove_lease()
            batch = calls[start : start + AT_ONCE]
            outcomes |= dict(zip((call.host for call in batch), self._run(batch), strict=True))
        return outcomes

    def after(self) -> None:
        """Make the calls that wait. Each host's are made one at a time, in order."""
        journal, deadline = self._journal, time.monotonic() + PATIENCE_S
        waiting = {key: call for key, call in journal.outbox.waiting().items() if call.host in self._work.hosts}
        while waiting and time.monotonic() < deadline:
            firsts: dict[str, str] = {}
            for key, call in waiting.items():
                firsts.setdefault(call.host, key)
                if len(firsts) == AT_ONCE:
                    break
            batch = [waiting.pop(key) for key in firsts.values()]
            outcomes = self._run(batch)
            with journal.writing():
                for call, outcome in zip(batch, outcomes, strict=True):
                    journal.note(call.host, "hook", outcome, call.hook)
            journal.outbox.remove(firsts.values())
