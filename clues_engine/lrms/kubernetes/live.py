"""Running kubectl."""

from collections.abc import Callable, Collection
from datetime import UTC, datetime

from clues_engine.lrms import process
from clues_engine.lrms.connector import Memory
from clues_engine.lrms.kubernetes import objects
from clues_engine.lrms.kubernetes.nodes import WRITER, is_ours
from clues_engine.lrms.kubernetes.objects import BOOT, CLOSED_AT, NODE, POD, REASON, VOLUME, Item, Listing
from clues_engine.lrms.kubernetes.snapshot import assemble
from clues_engine.lrms.output import Output
from clues_engine.lrms.tools import Tools
from clues_engine.model.bulk import in_bulk
from clues_engine.model.cluster import Snapshot
from clues_engine.model.errors import SchedulerError
from clues_engine.model.scheduler import ToolAccess

_NODES = ("--output=json", "--show-managed-fields")
_PODS = ("pods", "--all-namespaces", "--output=json", "--field-selector=status.phase!=Succeeded,status.phase!=Failed")
_CONFLICT = b"the object has been modified"
_TRIES = 4
_RIGHTS = (("list", "nodes"), ("get", "nodes"), ("patch", "nodes"), ("list", "pods"))
_SKIPS_TLS = "--insecure-skip-tls-verify"


class Kubernetes:
    def __init__(self, access: ToolAccess, memory: Memory) -> None:
        self._tools = Tools(access)
        self._nodes: dict[str, Item] = {}  # as last read

    def read(self, expected: Collection[str] = ()) -> Snapshot:
        with in_bulk():
            listings = self._ask()
            self._nodes = {node.metadata.name: node for node in listings[0].items}
            return assemble(listings)

    def close(self, names: Collection[str], reason: str) -> None:
        def cordon(node: Item) -> str | None:
            if node.spec.unschedulable and not is_ours(node):
                return None
            now = datetime.now(UTC).isoformat(timespec="seconds")
            mark: dict[str, str | None] = {REASON: reason, CLOSED_AT: now, BOOT: node.status.node_info.boot_id}
            return objects.patch(node, mark, cordoned=True)

        self._change(names, cordon)

    def open(self, names: Collection[str]) -> None:
        def uncordon(node: Item) -> str | None:
            no_mark: dict[str, str | None] = dict.fromkeys((REASON, CLOSED_AT, BOOT))
            return objects.patch(node, no_mark, cordoned=False) if is_ours(node) else None

        self._change(names, uncordon)

    def capture(self) -> dict[str, bytes]:
        with in_bulk():
            return {f"{each.kind.lower()}s.json": each.saved() for each in self._ask()}

    def advice(self) -> list[tuple[bool, str]]:
        lacking = [f"{verb} {kind}" for verb, kind in _RIGHTS if not self._may(verb, kind)]
        if lacking:
            findings = [(False, f"kubectl's account may not {', '.join(lacking)}; grant that in a ClusterRole")]
        else:
            findings = [(True, "kubectl's account may cordon nodes and see all pods")]
        if not self._may("list", "persistentvolumes"):
            risk = "a pod with a local volume may wake the wrong node"
            findings.append((True, f"Warning: kubectl's account may not list persistentvolumes, so {risk}"))
        view = self._output("config", "view", "--minify", "--output=jsonpath={.clusters[*].cluster}").text()
        if _SKIPS_TLS not in self._tools.access.options and (f'"{_SKIPS_TLS[2:]}":true' in view or '"http://' in view):
            remedy = "give it a certificate-authority, or set clues_kubernetes_validate_certs to false"
            findings.append((False, f"The kubeconfig does not verify the API server; {remedy}"))
        return findings

    def _may(self, verb: str, kind: str) -> bool:
        command = ("auth", "can-i", verb, kind, "--all-namespaces")
        done = self._run(*command)
        if done.stdout.startswith(b"no"):
            return False
        self._tools.checked(("kubectl", *command), done)
        return True

    def _ask(self) -> list[Listing]:
        listings = [self._get(NODE, "nodes", *_NODES), self._get(POD, *_PODS)]
        waiting = (pod for pod in listings[1].items if not pod.spec.node_name)
        if any(each.persistent_volume_claim for pod in waiting for each in pod.spec.volumes or ()):
            # Volumes only tell which node to wake, so we can do without.
            command = ("get", "persistentvolumes", "--output=json")
            if not (done := self._run(*command)).status:
                listings += objects.read(self._tools.checked(("kubectl", *command), done), VOLUME)
        return listings

    def _get(self, kind: str, *arguments: str) -> Listing:
        return objects.read(self._output("get", *arguments), kind)[0]

    def _change(self, names: Collection[str], patch_for: Callable[[Item], str | None]) -> None:
        """One node's failure holds up no other."""
        errors = []
        for name in [name for batch in self._tools.batches(names) for name in batch]:
            if name not in self._nodes:
                raise SchedulerError(f"Kubernetes has no node {name}")
            if error := self._patch(self._nodes[name], patch_for):
                errors.append(error)
        if errors:
            raise SchedulerError(errors[0] + (f" (and {len(errors) - 1} more)" if errors[1:] else ""))

    def _patch(self, node: Item, patch_for: Callable[[Item], str | None]) -> str | None:
        """The kubelet writes to its node too, so a patch that comes too late is thought over and sent again."""
        command = ("patch", "node", node.metadata.name)
        for _ in range(_TRIES):
            if (patch := patch_for(node)) is None:
                return None
            done = self._run(*command, "--type=merge", f"--field-manager={WRITER}", f"--patch={patch}")
            if _CONFLICT not in done.stderr:
                break
            (node,) = self._get(NODE, *command[1:], *_NODES).items
        return process.failure(" ".join(("kubectl", *command)), done) if done.status else None

    def _run(self, *arguments: str) -> process.Finished:
        return self._tools.run("kubectl", *arguments, *self._tools.access.options)

    def _output(self, *arguments: str) -> Output:
        return self._tools.checked(("kubectl", *arguments), self._run(*arguments))
