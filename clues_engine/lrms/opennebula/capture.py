"""Listings with only what we read. Templates hold contexts, console passwords and the logins of other systems."""

import re
from collections.abc import Collection, Iterable, Mapping
from xml.etree.ElementTree import Element, tostring

from clues_engine.lrms.opennebula.hosts import STRAYS
from clues_engine.lrms.opennebula.listings import Item, Listings

# For each element that is kept, those within it that are. None keeps all.
_Shape = Mapping[str, "_Shape | None"]

_SECRET = re.compile("PASS|SECRET|TOKEN|KEY|ACCESS|CREDENTIAL|PROVISION|KUBECONFIG", re.IGNORECASE)


def _whole(*tags: str) -> dict[str, "_Shape | None"]:
    return dict.fromkeys(tags)


_VM: _Shape = {
    **_whole("ID", "UNAME", "GNAME", "STATE", "LCM_STATE", "RESCHED", "STIME"),
    "TEMPLATE": {
        **_whole("CPU", "MEMORY", "AUTOMATIC_REQUIREMENTS", "REQUIREMENTS"),
        "PCI": _whole("VENDOR", "DEVICE", "CLASS", "SHORT_ADDRESS"),
    },
    "USER_TEMPLATE": _whole("SCHED_REQUIREMENTS", "SCHED_MESSAGE"),
    "HISTORY_RECORDS": {"HISTORY": _whole("SEQ", "HID", "HOSTNAME")},
}


def without_secrets(listings: Listings, asked: Collection[str]) -> dict[str, bytes]:
    """``asked`` has the attributes that requirements name."""
    tags = [tag for name in asked for tag in name.split("/") if not _SECRET.search(tag)]
    # Of a vector, such as a wild VM's whole template, only the parts that are asked about.
    template: _Shape = dict.fromkeys([*tags, *STRAYS, "ERROR", "HOSTNAME"], _whole(*tags, "ID"))
    host = _whole("ID", "NAME", "STATE", "IM_MAD", "VM_MAD", "CLUSTER_ID", "CLUSTER", "HOST_SHARE", "VMS", "MONITORING")
    return {
        "hostpool.xml": _pool("HOST_POOL", listings.hosts, host | {"TEMPLATE": template}),
        "vmpool.xml": _pool("VM_POOL", listings.vms.values(), _VM),
        "clusterpool.xml": _pool(
            "CLUSTER_POOL", listings.clusters.values(), _whole("ID", "NAME") | {"TEMPLATE": template}
        ),
    }


def _pool(tag: str, items: Iterable[Item], shape: _Shape) -> bytes:
    pool = Element(tag)
    pool.extend([_pruned(item.element, shape) for item in items])
    return tostring(pool, encoding="unicode").encode()


def _pruned(element: Element, shape: "_Shape | None") -> Element:
    if shape is None:
        return element
    kept = Element(element.tag)
    kept.text = element.text
    kept.extend([_pruned(child, shape[child.tag]) for child in element if child.tag in shape])
    return kept
