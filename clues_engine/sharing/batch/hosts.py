"""What is known of a manager's nodes before a job starts: by the manager, the inventory and earlier readings."""

from collections import Counter
from typing import NamedTuple

from clues_engine.model.cluster import Node
from clues_engine.model.nodeset import short_name
from clues_engine.model.sharing import Member
from clues_engine.placement.expression import Facts, Value
from clues_engine.placement.resources import LOAD_INDICES, STATIC
from clues_engine.sharing.batch.manager import Manager
from clues_engine.sharing.batch.order import GPU
from clues_engine.sharing.view import View

GPU_NAMES = ("ngpus", "ngpus_physical")


class Host(NamedTuple):
    node: Node
    name: str | None  # the inventory's, if it is there
    facts: Facts


def hosts_of(manager: Manager, view: View) -> list[Host]:
    members = {name: each for each in view.around.directory.members for of, name in each.nodes if of == manager.name}
    loosely = {short_name(name): member for name, member in members.items()}
    # How many seats will be free is not known, but none will be that the manager lacks.
    seats = dict.fromkeys(view.licences) | {each.name: each.total for each in manager.snapshot.licences}
    more, found = manager.more_facts(), []
    for node in manager.snapshot.nodes:
        member = members.get(node.name) or loosely.get(short_name(node.name))
        facts = _facts(node, more.get(node.name, {}), member, view)
        found.append(Host(node, member.name if member else None, {**seats, **facts}))
    return found


def _facts(node: Node, more: Facts, member: Member | None, view: View) -> Facts:
    facts: dict[str, Value] = dict.fromkeys((*node.partitions, *node.features), 1)
    facts |= dict.fromkeys((*LOAD_INDICES, *STATIC, "cluster")) | {"hname": node.name}
    if member:
        facts |= {name: value for name, value in view.seen(member).facts.items() if name in (*STATIC, "cluster")}
    counts = Counter[str]()
    for gres in node.gres:
        counts.update(dict.fromkeys(filter(None, (gres.name, gres.type)), gres.count))
    sizes = {"ncpus": node.cpus, "maxmem": node.memory_mb, "maxtmp": node.tmp_disk_mb}
    facts |= {**counts, **dict.fromkeys(GPU_NAMES, counts[GPU]), "server": 1}
    facts |= {name: size for name, size in sizes.items() if size}
    facts |= {**more, **dict(member.resources if member else ())}
    return facts | {"mem": facts["maxmem"], "swp": facts["maxswp"]}
