"""A site's own connector, for a manager that keeps no reasons."""

import json

from clues_engine.model.scheduler import OwnAccess
from tests.contract.cluster import BaseDouble


class Double(BaseDouble):
    manager = "own"
    programs = ("connector",)

    def access(self, folder):
        return OwnAccess(manager="own", command=(str(folder / "connector"),))

    def answer(self, argv, stdin):
        request = json.loads(stdin)
        if request["action"] != "read":
            for name in request["nodes"]:
                self.change(name, closed=request["action"] == "close")
            return b""
        nodes = [
            {"name": each.name, "closed": each.closed, "cpus": each.cpus, "memory_mb": each.memory_mb}
            | {"state": "dreaming" if each.odd else "idle" if each.up else "down"}
            for each in self.cluster.machines.values()
        ]
        jobs = [
            {"id": each.id, "cpus": each.cpus, "memory_mb": each.memory_mb, "reason": each.name}
            | {"state": "running" if each.node else "held" if each.held else "pending"}
            | {"runs_on": [each.node] if each.node else []}
            for each in self.cluster.tasks
        ]
        return self.listing(json.dumps({"protocol": 1, "nodes": nodes, "jobs": jobs}, ensure_ascii=False))
