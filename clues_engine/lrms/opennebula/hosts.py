"""A host as a node, and as the attributes that a VM's requirements ask about."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from clues_engine.lrms.opennebula.listings import Item
from clues_engine.lrms.opennebula.memos import Memo
from clues_engine.model.cluster import Condition, Node
from clues_engine.model.job import Gres

# VMs take fractions of a CPU, which OpenNebula counts in hundredths.
CPU, PCI = "cpu_hundredths", "pci"
CURRENT_VMS = "CURRENT_VMS"

_STATES = (
    *("INIT", "MONITORING_MONITORED", "MONITORED", "ERROR", "DISABLED"),
    *("MONITORING_ERROR", "MONITORING_INIT", "MONITORING_DISABLED", "OFFLINE"),
)
# Where the scheduler looks for an attribute, in the order of the document.
_PLACES = (
    *((), ("HOST_SHARE",), ("HOST_SHARE", "DATASTORES"), ("TEMPLATE",)),
    *(("MONITORING", "CAPACITY"), ("MONITORING", "SYSTEM")),
)
_LOADS = {f"{side}_{what}" for side in ("FREE", "USED") for what in ("CPU", "MEM", "MEMORY")}
STRAYS = ("TOTAL_WILDS", "WILDS", "TOTAL_ZOMBIES", "ZOMBIES", "VM")


class Device(NamedTuple):
    """A PCI device. In a request, an empty field fits any."""

    vendor: str
    device: str
    kind: str
    address: str

    @classmethod
    def of(cls, item: Item) -> "Device":
        codes = (item.text(tag).lower().removeprefix("0x") for tag in ("VENDOR", "DEVICE", "CLASS"))
        vendor, device, kind = (code and code.zfill(4) for code in codes)
        return cls(vendor, device, kind, item.text("SHORT_ADDRESS").lower())

    @property
    def type(self) -> str:
        return f"{self.vendor}:{self.device}:{self.kind}"

    def fits(self, wanted: "Device") -> bool:
        return all(asked in ("", own) for own, asked in zip(self, wanted, strict=True))


class Host:
    def __init__(self, item: Item, memo: Memo | None) -> None:
        self.item, self.id, self.name = item, item.number("ID"), item.text("NAME")
        if not self.name:
            raise item.garbled("has no NAME")
        code = item.number("STATE")
        self._is_known = 0 <= code < len(_STATES)
        self.state = _STATES[code] if self._is_known else f"state {code}"
        self._settled = self.state.removeprefix("MONITORING_")
        # A release that let a disabled host fall into ERROR would also open it at its next boot.
        self.memo = memo if memo and memo.id == self.id and self._settled in ("DISABLED", "ERROR") else None
        self.cpu = max(0, item.number("HOST_SHARE", "MAX_CPU") or (self.memo.cpu if self.memo else 0))
        self.memory_kb = max(0, item.number("HOST_SHARE", "MAX_MEM") or (self.memo.memory_kb if self.memo else 0))
        self._used_cpu = max(0, item.number("HOST_SHARE", "CPU_USAGE"))
        self._used_kb = max(0, item.number("HOST_SHARE", "MEM_USAGE"))
        self._vm_count = item.number("HOST_SHARE", "RUNNING_VMS")
        cards = [Item(each, item.output) for each in item.all("HOST_SHARE", "PCI_DEVICES", "PCI")]
        self.devices = tuple(map(Device.of, cards))
        self._taken = [Device.of(each) for each in cards if each.text("VMID") not in ("", "-1")]

    @property
    def keeps_memo(self) -> bool:
        return self.memo is not None or not self._is_known

    @property
    def is_closed(self) -> bool:
        return self._settled in ("DISABLED", "OFFLINE") or self.memo is not None

    def holds_vms(self) -> bool:
        """Wild and zombie VMs run there too, although OpenNebula counts no capacity for them."""
        item = self.item
        strays = (each for tag in STRAYS for each in item.all("TEMPLATE", tag))
        if any(len(each) or (each.text or "").strip() not in ("", "0") for each in strays):
            return True
        return bool(self._vm_count > 0 or self._used_cpu or self._used_kb or item.all("VMS", "ID"))

    def _is_responding(self) -> bool:
        if self._settled not in ("DISABLED", "INIT"):
            return self._settled not in ("ERROR", "OFFLINE")
        # These keep their state when a probe fails, and get an ERROR attribute until one succeeds.
        return self.cpu > 0 and not self.item.all("TEMPLATE", "ERROR")

    def node(self, *, busy: bool) -> Node:
        cluster, memo = self.item.text("CLUSTER"), self.memo
        return Node(
            name=self.name,
            state=self.state,
            cpus=-(-self.cpu // 100),
            memory_mb=self.memory_kb // 1024,
            gres=(Gres(CPU, None, self.cpu), *_cards(self.devices)),
            partitions=(cluster,) if cluster else (),
            hostname=self.item.text("TEMPLATE", "HOSTNAME"),
            used_cpus=-(-self._used_cpu // 100),
            used_memory_mb=-(-self._used_kb // 1024),
            used_gres=(Gres(CPU, None, self._used_cpu), *_cards(self._taken)) if self._used_cpu or self._taken else (),
            busy=busy,
            closed=self.is_closed,
            ours=memo is not None,
            half_open=memo is not None and self._settled == "ERROR",
            responding=self._is_responding(),
            condition=None if self._is_known else Condition.UNRECOGNISED,
            reason=memo.reason if memo else "",
            reason_at=memo.closed_at if memo else None,
            undated=True,
        )

    def tags(self, cluster: Item | None) -> set[str]:
        """The last parts of the names that ``values`` may find."""
        items = (self.item, cluster) if cluster else (self.item,)
        return {CURRENT_VMS, *_LOADS, *(each.tag for item in items for each in item.element.iter())}

    def values(self, name: str, cluster: Item | None) -> tuple[str, ...]:
        """All that the scheduler would find under this name, with the host up and open."""
        if name == CURRENT_VMS:
            return _texts(self.item, "VMS", "ID")
        path = name.strip("/").split("/")
        if name.startswith("/"):
            return _texts(self.item, *path[1:]) if path[0] == "HOST" else ()
        found = [text for place in _PLACES for text in _texts(self.item, *place, *path)]
        # From 5.12 a pool has no loads, and a sleeping host has none in any release. What is allocated stands in.
        if (load := self._load(name)) is not None and not (found and self._is_responding()):
            return (str(load),)
        return (*found, *(_texts(cluster, "TEMPLATE", *path) if cluster else ()))

    def _load(self, name: str) -> int | None:
        if name not in _LOADS:
            return None
        total, used = (self.cpu, self._used_cpu) if name.endswith("CPU") else (self.memory_kb, self._used_kb)
        return used if name.startswith("USED") else max(0, total - used)


def _texts(item: Item, *path: str) -> tuple[str, ...]:
    return tuple("".join(each.itertext()) for each in item.all(*path))


def _cards(devices: Iterable[Device]) -> list[Gres]:
    return [Gres(PCI, kind, count) for kind, count in sorted(Counter(each.type for each in devices).items())]
