"""What a job needs of the nodes: its slots, as its parallel environment lays them out, and its consumables."""

from collections.abc import Collection, Mapping
from math import inf

from msgspec.structs import replace

from clues_engine.lrms.sge.config import Config
from clues_engine.lrms.sge.matching import Asker, Matching
from clues_engine.lrms.sge.patterns import is_plain, matcher
from clues_engine.lrms.sge.records import Entry
from clues_engine.lrms.sge.resources import Catalogue
from clues_engine.lrms.sge.values import number, ranges
from clues_engine.model.job import FeatureChoice, Gres, Request

_ONE_HOST = "$pe_slots"
_SERIAL = ""


class Requests:
    def __init__(self, config: Config, catalogue: Catalogue, matching: Matching, stocks: Mapping[str, dict[str, int]]):
        """``stocks`` has, for each consumable, the hosts that limit it and how much they have."""
        self._config, self._catalogue, self._matching, self._stocks = config, catalogue, matching, stocks
        self._known: dict[tuple[object, ...], Request] = {}

    def of(self, entry: Entry, asker: Asker) -> Request:
        key = (entry.environment, entry.slots, entry.resources, entry.queues, entry.master_queues, asker)
        if (request := self._known.get(key)) is None:
            request = self._known[key] = self._work_out(entry, asker)
        return request

    def environments(self, entry: Entry) -> list[str]:
        """Those that the job may be given."""
        if not entry.environment:
            return [_SERIAL]
        name = entry.environment[0]
        return list(filter(matcher(name), self._config.environments)) or [name]

    def _rule(self, environment: str) -> str:
        if known := self._config.environments.get(environment):
            return known.get("allocation_rule", "")
        # Saved output may lack the definition. Grid Engine comes with an environment smp, for one host.
        return _ONE_HOST if environment in (_SERIAL, "smp") else "$fill_up"

    def _work_out(self, entry: Entry, asker: Asker) -> Request:
        resources, environments = dict(entry.resources), self.environments(entry)
        # Only the master host needs what is consumed once for a job, which is seen to below.
        everywhere = {name: value for name, value in resources.items() if not self._is_for_master(name)}
        matches = {each: self._matching.match(everywhere, entry.queues, each, asker) for each in environments}
        # One request has one layout. Of those that have a queue, the freest is the likeliest to be found room for.
        rules = [self._rule(each) for each in environments if matches[each].queues] or [self._rule(environments[0])]
        rule = min(rules, key=lambda each: (each == _ONE_HOST, each.isdigit()))
        chosen = [each for each in environments if self._rule(each) == rule]
        per_host = int(rule) if rule.isdigit() and int(rule) else None
        # Without -r, qstat does not show that a job is parallel.
        if not entry.environment and entry.slots > 1:
            rule = "$fill_up"
        slots = _fewest_slots(entry, per_host or 1)
        if slots is None:
            return Request(cpus=max(1, entry.slots), features=(FeatureChoice(("(no slot count fits its rule)",)),))
        is_on_one_host = rule == _ONE_HOST or slots == (per_host or 1)
        amounts = {name: n for name, n in self._catalogue.amounts(entry.resources).items() if name in self._stocks}
        request = self._on_one_host(slots, amounts) if is_on_one_host else self._spread(slots, per_host, amounts)
        choices = []
        for each in chosen:
            tests = (
                [self._matching.match(resources, entry.master_queues, each, asker).test] if entry.master_queues else []
            )
            if not is_on_one_host:
                tests += [self._having(name, n) for name, n in amounts.items() if self._is_for_master(name)]
            master = (*(token for test in tests for token in test), *("&" for _ in tests[1:]))
            every = matches[each].test
            if master and is_on_one_host:
                every, master = master if entry.environment else (*every, *master, "&"), ()
            choices.append(FeatureChoice(every, ((master, 1),) if master else ()))
        # A parallel job may take its slots from several queues, which one partition would rule out.
        is_across = entry.master_queues or (not is_on_one_host and any(matches[each].spans_queues for each in chosen))
        pin = resources.get("hostname", "*")
        host = self._matching.host_named(pin) if is_on_one_host and is_plain(pin) else None
        limit_s = number(resources.get("h_rt") or resources.get("s_rt") or "") or inf
        return replace(
            request,
            partitions=() if is_across else tuple({queue: None for each in chosen for queue in matches[each].queues}),
            features=tuple(choices),
            required_nodes=(host,) if host else (),
            exclusive=self._catalogue.is_exclusive(entry.resources),
            time_limit_s=int(limit_s) if 0 < limit_s < inf else None,
        )

    def _is_for_master(self, name: str) -> bool:
        return name in self._stocks and self._catalogue.consumed[name] == "JOB"

    def _gres(self, amounts: Mapping[str, int], kinds: Collection[str], slots: int = 1) -> tuple[Gres, ...]:
        return tuple(
            Gres(name, None, amount * (slots if self._catalogue.consumed[name] == "YES" else 1))
            for name, amount in amounts.items()
            if self._catalogue.consumed[name] in kinds
        )

    def _on_one_host(self, slots: int, amounts: Mapping[str, int]) -> Request:
        gres = self._gres(amounts, ("YES", "JOB", "HOST"), slots)
        return Request(max_nodes=1, cpus=slots, cpus_per_task=slots, gres_per_node=gres)

    def _spread(self, slots: int, per_host: int | None, amounts: Mapping[str, int]) -> Request:
        if per_host is None:
            per_slot, per_node = self._gres(amounts, ["YES"]), self._gres(amounts, ["HOST"])
            return Request(cpus=slots, tasks=slots, gres_per_task=per_slot, gres_per_node=per_node)
        hosts = slots // per_host
        return Request(
            min_nodes=hosts,
            max_nodes=hosts,
            cpus=slots,
            tasks=hosts,
            tasks_per_node=1,
            cpus_per_task=per_host,
            gres_per_node=self._gres(amounts, ("YES", "HOST"), per_host),
        )

    def _having(self, name: str, amount: int) -> tuple[str]:
        """What is consumed once for a job is taken from its master host alone."""
        selections = self._matching.selections
        if (label := f"({name}>={amount})") not in selections:
            selections[label] = tuple(host for host, total in self._stocks[name].items() if total >= amount)
        return (label,)


def _fewest_slots(entry: Entry, step: int) -> int | None:
    """A job with a range starts on the least of it that its allocation rule can lay out."""
    spans = ranges(entry.environment[1]) if entry.environment else None
    if spans is None:
        return max(1, entry.slots)
    firsts = (next((slots for slots in span[: step + 1] if slots and not slots % step), None) for span in spans)
    return min(filter(None, firsts), default=None)
