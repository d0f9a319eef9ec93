"""Which hosts, in which queues, could run a job."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from clues_engine.lrms.selections import Selections
from clues_engine.lrms.sge.config import Config, words
from clues_engine.lrms.sge.machines import ACCESS, Machine
from clues_engine.lrms.sge.patterns import is_plain, matcher
from clues_engine.lrms.sge.resources import Catalogue
from clues_engine.model.job import FeatureTest
from clues_engine.model.nodeset import short_name

UNKNOWN_PROJECT = "?"


class Asker(NamedTuple):
    """As far as the queues' access lists tell users apart."""

    surely_in: tuple[str, ...] = ()
    maybe_in: tuple[str, ...] = ()
    project: str = ""


class Match(NamedTuple):
    test: FeatureTest
    queues: tuple[str, ...]
    spans_queues: bool  # no one queue has all of its hosts


class Matching:
    def __init__(self, machines: Sequence[Machine], config: Config, catalogue: Catalogue, shared: Collection[str]):
        """``shared`` are the consumables of the whole cell."""
        self.selections: dict[str, tuple[str, ...]] = {}
        self._config, self._catalogue = config, catalogue
        offers = {f"{queue}@{each.name}": values for each in machines for queue, values in each.offers.items()}
        self._instances = Selections(offers)
        # Of anything else we know nothing, so it counts as met.
        self._testable = set[str]().union(*offers.values())
        self._testable |= set(catalogue.consumed) if config.complexes else set()
        self._testable -= {*shared, "hostname", "slots"}
        self._hosts = {each.name.lower(): each.name for each in machines}
        self._by_short_name = {short_name(name): name for name in self._hosts.values()}
        self._usersets = sorted(config.mentioned("user_lists", "xuser_lists"))
        self._has_projects = bool(config.mentioned("projects", "xprojects"))
        self._askers: dict[tuple[str, str], Asker] = {}
        self._projected: dict[int, tuple[tuple[str, ...], dict[str, int]]] = {}

    def asker(self, user: str, project: str) -> Asker:
        if (user, project) not in self._askers:
            verdicts = {name: self._config.is_member(user, name) for name in self._usersets}
            self._askers[user, project] = Asker(
                tuple(name for name, verdict in verdicts.items() if verdict),
                tuple(name for name, verdict in verdicts.items() if verdict is not False),
                project if self._has_projects else "",
            )
        return self._askers[user, project]

    def host_named(self, name: str) -> str | None:
        return self._hosts.get(name.lower()) or self._by_short_name.get(short_name(name))

    def match(
        self, resources: Mapping[str, str], queues: Sequence[str], environment: str | None, asker: Asker
    ) -> Match:
        """``queues`` are as given to -q: any one of them will do."""
        test: list[str] = []
        names: dict[str, None] = {}
        spans_queues = False
        for place, wanted in enumerate(queues or ["*"]):
            queue, _, hosts = wanted.partition("@")
            label, sizes = self._in_queues(queue or "*", resources, environment, asker)
            test += [label, *self._and_hosts(hosts), *(["|"] if place else [])]
            names |= dict.fromkeys(sizes)
            spans_queues |= max(sizes.values(), default=0) < len(self.selections[label])
        test += self._and_hosts(resources.get("hostname", ""))
        return Match(tuple(test), tuple(filter(None, names)), len(names) > 1 and (spans_queues or len(queues) > 1))

    def _in_queues(
        self, pattern: str, resources: Mapping[str, str], environment: str | None, asker: Asker
    ) -> tuple[str, dict[str, int]]:
        """The label of the hosts that will do, and how many of them each queue has."""
        asked = {name: value for name, value in resources.items() if name in self._testable}
        unasked = self._catalogue.forced - resources.keys()

        def passes(offer: Mapping[str, str]) -> bool:
            return (
                ("qname" not in offer or matcher(pattern)(offer["qname"]))
                and unasked.isdisjoint(offer)
                and all(name in offer and self._catalogue.satisfies(name, asked[name], offer[name]) for name in asked)
                and ("/pe_list" not in offer or _admits(offer, environment, asker))
            )

        parts = [f"-q {pattern}", *(f"-l {name}={value}" for name, value in asked.items())]
        parts += [f"-pe {environment}"] if environment else []
        parts += [f"without {name}" for name in sorted(unasked)] + ([repr(tuple(asker))] if any(asker) else [])
        keys = ["qname", *asked, *unasked, *(f"/{key}" for key in ACCESS)]
        label = self._instances.require(" ".join(parts), keys, passes)[0].every[0]
        instances = self._instances.found[label]
        if id(instances) not in self._projected:
            hosts: dict[str, None] = {}
            sizes: dict[str, int] = {}
            for queue, _, host in (each.partition("@") for each in instances):
                hosts[host], sizes[queue] = None, sizes.get(queue, 0) + 1
            self._projected[id(instances)] = tuple(hosts), sizes
        self.selections[label], sizes = self._projected[id(instances)]
        return label, sizes

    def _and_hosts(self, expression: str) -> list[str]:
        if expression in ("", "*"):
            return []
        if (label := f"(hostname={expression})") not in self.selections:
            self.selections[label] = tuple(self._hosts_matching(expression))
        return [label, "&"]

    def _hosts_matching(self, expression: str) -> list[str]:
        if expression.startswith("@"):
            if not self._config.queues:
                return list(self._hosts.values())
            groups = " ".join(filter(matcher(expression), self._config.groups))
            return sorted(filter(None, map(self.host_named, self._config.hosts_in(groups))))
        if all(map(is_plain, names := expression.split("|"))):
            return list(filter(None, map(self.host_named, names)))
        test = matcher(expression.lower())
        # A negation must hold for the name that Grid Engine knows.
        by_short_name = "!" not in expression
        return [name for low, name in self._hosts.items() if test(low) or (by_short_name and test(short_name(low)))]


def _admits(offer: Mapping[str, str], environment: str | None, asker: Asker) -> bool:
    users, banned, projects, barred = (set(words(offer[f"/{key}"])) for key in ACCESS[2:])
    is_its_kind = environment in words(offer["/pe_list"]) if environment else bool(words(offer["/qtype"]))
    return (
        is_its_kind
        and not (users and users.isdisjoint(asker.maybe_in))
        and banned.isdisjoint(asker.surely_in)
        # A job whose project we were not told may have the right one.
        and (not projects or asker.project in {*projects, UNKNOWN_PROJECT})
        and asker.project not in barred
    )
