"""Which nodes a pod may go to: selectors, affinity, taints, host ports and its volumes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from clues_engine.lrms.kubernetes.nodes import barriers
from clues_engine.lrms.kubernetes.objects import (
    Affinity,
    Expression,
    Item,
    LabelSelector,
    NodeSelector,
    PodAffinity,
    PodTerm,
    Taint,
)
from clues_engine.lrms.selections import Selections
from clues_engine.model.job import FeatureTest

# No label can have these names.
_NAME, _TAINTS = "(metadata.name)", "(taints)"
_NOWHERE = "(an empty node selector term)"


def _compares(operator: str, value: str | None, limits: Sequence[str]) -> bool:
    try:
        return (int(value or "") - int(limits[0])) * (1 if operator == "Gt" else -1) > 0
    except (ValueError, IndexError):
        return False


def holds(expression: Expression, labels: Mapping[str, str]) -> bool:
    """An operator that we do not know counts as met, as a wasted boot is better than a pod that never starts."""
    value, values = labels.get(expression.key), expression.values or ()
    if expression.operator in ("Gt", "Lt"):
        return _compares(expression.operator, value, values)
    there = value is not None
    verdicts = {"In": value in values, "NotIn": value not in values, "Exists": there, "DoesNotExist": not there}
    return verdicts.get(expression.operator, True)


def tolerates(toleration: Taint, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    if toleration.operator in ("Gt", "Lt"):
        return _compares(toleration.operator, taint.value, [toleration.value])
    return toleration.operator == "Exists" or toleration.value == taint.value


def _equalities(labels: Mapping[str, str] | None) -> list[Expression]:
    return [Expression(key, "In", (value,)) for key, value in sorted((labels or {}).items())]


def _expressions(selector: LabelSelector) -> tuple[Expression, ...]:
    return (*_equalities(selector.match_labels), *(selector.match_expressions or ()))


def _words(expression: Expression) -> str:
    return f"{expression.key} {expression.operator} {','.join(expression.values or ())}".rstrip()


def _joined(tests: Iterable[FeatureTest], operator: str) -> FeatureTest:
    return tuple(token for place, test in enumerate(tests) for token in (*test, *[operator] * (place > 0)))


def _host_ports(pod: Item) -> list[str]:
    containers = (*(pod.spec.containers or ()), *(pod.spec.init_containers or ()))
    return [f"{port.host_port}/{port.protocol}" for each in containers for port in each.ports or () if port.host_port]


class Matching:
    def __init__(self, nodes: Sequence[Item], placed: Sequence[Item], volumes: Sequence[Item]) -> None:
        """``placed`` are the pods that hold a place on a node."""
        self._labels = {
            each.metadata.name: {**(each.metadata.labels or {}), _NAME: each.metadata.name} for each in nodes
        }
        self._by_labels = Selections(self._labels)
        self._by_taints = Selections({each.metadata.name: {_TAINTS: barriers(each)} for each in nodes})
        self._tainted = {taint.key for each in nodes for taint in barriers(each)}
        self._placed = [pod for pod in placed if pod.spec.node_name in self._labels]
        self._volumes = {
            (claim.namespace, claim.name): each.spec.node_affinity.required
            for each in volumes
            if (claim := each.spec.claim_ref) and each.spec.node_affinity
        }
        self._found: dict[str, tuple[str, ...]] = {_NOWHERE: ()}
        self._neighbours: dict[object, set[str]] = {}
        self._excluded: dict[object, tuple[str, ...]] = {}

    @property
    def selections(self) -> dict[str, tuple[str, ...]]:
        return self._found | self._by_labels.found | self._by_taints.found

    def test(self, pod: Item) -> FeatureTest:
        spec, affinity = pod.spec, pod.spec.affinity or Affinity()
        tests = [self._meeting(each) for each in _equalities(spec.node_selector)]
        claims = (each.persistent_volume_claim for each in spec.volumes or ())
        selectors = [self._volumes.get((pod.metadata.namespace, each.claim_name)) for each in claims if each]
        selectors.append(affinity.node_affinity.required if affinity.node_affinity else None)
        tests += [self._selected(each) for each in selectors if each]
        if self._tainted:
            tests.append(self._tolerated(spec.tolerations or ()))
        return _joined([*tests, *self._beside(pod, affinity.pod_affinity)], "&")

    def excluded(self, pod: Item) -> tuple[str, ...]:
        """Where other pods are in its way."""
        rule = pod.spec.affinity.pod_anti_affinity if pod.spec.affinity else None
        ports, near = (
            _host_ports(pod),
            [self._near(pod, term) for term in (rule and rule.required) or () if term.label_selector],
        )
        # The replicas of one workload share the answer, which may name most of the cluster.
        if (key := (*ports, *map(id, near))) not in self._excluded:
            serving = {name for port in ports for name in self._ports.get(port, ())}
            self._excluded[key] = tuple(sorted(serving.union(*near)))
        return self._excluded[key]

    def _selected(self, selector: NodeSelector) -> FeatureTest:
        terms = []
        for term in selector.node_selector_terms or ():
            fields = (Expression(_NAME, each.operator, each.values) for each in term.match_fields or ())
            terms.append(_joined(map(self._meeting, (*(term.match_expressions or ()), *fields)), "&"))
        return _joined(filter(None, terms), "|") or (_NOWHERE,)

    def _meeting(self, expression: Expression) -> FeatureTest:
        words = _words(expression)
        if expression.operator != "In":
            return self._by_labels.require(words, [expression.key], lambda labels: holds(expression, labels))[0].every
        # Every pod may name another host, so these are looked up.
        if (label := f"({words})") not in self._found:
            self._found[label] = tuple(self._labelled(expression.key, expression.values or ()))
        return (label,)

    def _labelled(self, key: str, values: Iterable[str]) -> Iterator[str]:
        return (name for value in values for name in self._nodes_by_label.get((key, value), ()))

    def _tolerated(self, tolerations: Iterable[Taint]) -> FeatureTest:
        useful = [each for each in tolerations if not each.key or each.key in self._tainted]
        words = sorted(f"{each.key} {each.operator or 'Equal'} {each.value}:{each.effect}" for each in useful)

        def test(node: Mapping[str, tuple[Taint, ...]]) -> bool:
            return all(any(tolerates(each, taint) for each in useful) for taint in node[_TAINTS])

        return self._by_taints.require(f"tolerating {'; '.join(words) or 'nothing'}", [_TAINTS], test)[0].every

    def _beside(self, pod: Item, rule: PodAffinity | None) -> Iterator[FeatureTest]:
        for term in (rule and rule.required) or ():
            near, wanted = self._near(pod, term), _expressions(term.label_selector or LabelSelector())
            # The first of a group that keeps together may go anywhere.
            if near or not all(holds(each, pod.metadata.labels or {}) for each in wanted):
                label = f"(same {term.topology_key} as {'; '.join(map(_words, wanted))} in {_scope(pod, term)})"
                if label not in self._found:
                    self._found[label] = tuple(sorted(near))
                yield (label,)

    def _near(self, pod: Item, term: PodTerm) -> set[str]:
        """The nodes that share a domain with a pod that the term selects."""
        if term.label_selector is None:
            return set()
        wanted, scope = _expressions(term.label_selector), _scope(pod, term)
        if (key := (wanted, scope, term.topology_key)) not in self._neighbours:
            domains = {
                self._labels[other.spec.node_name].get(term.topology_key)
                for other in self._candidates(wanted)
                if (scope is None or other.metadata.namespace in scope)
                and all(holds(each, other.metadata.labels or {}) for each in wanted)
            }
            self._neighbours[key] = set(self._labelled(term.topology_key, (v for v in domains if v is not None)))
        return self._neighbours[key]

    def _candidates(self, wanted: Iterable[Expression]) -> Iterable[Item]:
        lots = [
            [self._pods_by_label.get((each.key, value), []) for value in each.values or ()]
            for each in wanted
            if each.operator == "In"
        ]
        fewest = min(lots, key=lambda lot: sum(map(len, lot)), default=[self._placed])
        return (pod for pods in fewest for pod in pods)

    @cached_property
    def _nodes_by_label(self) -> dict[tuple[str, str], list[str]]:
        found = defaultdict(list)
        for name, labels in self._labels.items():
            for pair in labels.items():
                found[pair].append(name)
        return found

    @cached_property
    def _pods_by_label(self) -> dict[tuple[str, str], list[Item]]:
        found = defaultdict(list)
        for pod in self._placed:
            for pair in (pod.metadata.labels or {}).items():
                found[pair].append(pod)
        return found

    @cached_property
    def _ports(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for pod in self._placed:
            for port in _host_ports(pod):
                found[port].append(pod.spec.node_name)
        return found


def _scope(pod: Item, term: PodTerm) -> tuple[str, ...] | None:
    """The namespaces that a term looks in. We do not read their labels, so a selector of them stands for all."""
    return None if term.namespace_selector is not None else term.namespaces or (pod.metadata.namespace,)
