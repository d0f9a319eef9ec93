"""From what VMs need to requests, with the hosts that meet their requirements."""

from collections import Counter
from collections.abc import Collection, Mapping

from clues_engine.lrms.opennebula import requirements
from clues_engine.lrms.opennebula.hosts import CPU, PCI, Device, Host
from clues_engine.lrms.opennebula.listings import Item
from clues_engine.lrms.opennebula.vms import Needs
from clues_engine.lrms.selections import Selections
from clues_engine.model.job import FeatureChoice, Gres, Request

_DEVICES = "PCI devices"  # no attribute has a blank in its name


class Requests:
    def __init__(self, all_needs: Collection[Needs], hosts: Collection[Host], clusters: Mapping[int, Item]) -> None:
        self._parsed: dict[str, requirements.Requirement] = {}
        self._problems: dict[str, str] = {}
        for text in {text for needs in all_needs for text in needs.requirements}:
            try:
                self._parsed[text] = requirements.parse(text)
            except ValueError as error:
                self._problems[text] = f"its requirements cannot be read: {error}"
        self.names = frozenset().union(*(each.names for each in self._parsed.values()))
        self._devices = {device for host in hosts for device in host.devices}
        by_id, attributes = {str(number): each for number, each in clusters.items()}, {}
        # Users choose the names, so each is looked for only on the hosts that have such an element.
        by_tag: dict[str, list[str]] = {}
        for name in self.names:
            by_tag.setdefault(name.rpartition("/")[2], []).append(name)
        for host in hosts:
            cluster = by_id.get(host.item.text("CLUSTER_ID"))
            names = [name for tag in by_tag.keys() & host.tags(cluster) for name in by_tag[tag]] if by_tag else []
            values = {name: host.values(name, cluster) for name in names}
            attributes[host.name] = values | {_DEVICES: tuple(" ".join(each) for each in host.devices)}
        self._selections = Selections(attributes)
        self._made = {needs: self._request(needs) for needs in all_needs}

    @property
    def selections(self) -> dict[str, tuple[str, ...]]:
        return self._selections.found

    def __getitem__(self, needs: Needs) -> Request:
        return self._made[needs]

    def problem(self, needs: Needs) -> str | None:
        return next((self._problems[text] for text in needs.requirements if text in self._problems), None)

    def _request(self, needs: Needs) -> Request:
        cpus = max(1, -(-needs.cpu // 100))
        cards = Counter(map(self._type, needs.devices))
        gres = [Gres(CPU, None, needs.cpu)] if needs.cpu else []
        return Request(
            cpus=cpus,
            cpus_per_task=cpus,
            max_nodes=1,
            memory_per_node_mb=needs.memory_mb,
            gres_per_node=(*gres, *(Gres(PCI, kind, count) for kind, count in cards.items())),
            features=self._features(needs),
        )

    def _type(self, wanted: Device) -> str | None:
        types = {each.type for each in self._devices if each.fits(wanted)}
        return types.pop() if len(types) == 1 else None

    def _features(self, needs: Needs) -> tuple[FeatureChoice, ...]:
        if problem := self.problem(needs):
            return self._selections.require(problem, (), lambda _: False)
        if not (needs.requirements or needs.devices):
            return (FeatureChoice(),)
        parts, wanted = [self._parsed[text] for text in needs.requirements], Counter(needs.devices)

        def test(values: requirements.Values) -> bool:
            devices = [Device(*each.split(" ", 3)) for each in values.get(_DEVICES, ())]
            has_cards = all(sum(each.fits(card) for each in devices) >= count for card, count in wanted.items())
            return has_cards and all(part.test(values) for part in parts)

        words = [*needs.requirements, *(f"PCI {card.type} {card.address}".rstrip() for card in needs.devices)]
        keys = {name for part in parts for name in part.names} | ({_DEVICES} if wanted else set())
        # Quoted, so that no user's text can pass for the label of another's requirement.
        return self._selections.require(" & ".join(map(ascii, words)), keys, test)
