#!/usr/bin/env python3
"""A connector for a home-made queue that lives in the folder named by its argument.

nodes/NAME/cpus       how many the node has
nodes/NAME/alive      touched by the node's worker every few seconds
nodes/NAME/closed     while it is there, the worker takes no job
nodes/NAME/running/   the jobs that the worker has taken
waiting/              the others; a job's first line is the number of CPUs that it needs
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

SILENT_S = 30


def node(folder: Path) -> dict[str, Any]:
    alive, closed = folder / "alive", folder / "closed"
    answers = alive.exists() and time.time() - alive.stat().st_mtime < SILENT_S
    return {
        "name": folder.name,
        "cpus": int((folder / "cpus").read_text()),
        "closed": closed.exists(),
        "reason": closed.read_text() if closed.exists() else "",
        # Looked at last: once a node is seen closed, this is all that it holds.
        "state": "busy" if any(folder.glob("running/*")) else "idle" if answers else "down",
    }


def job(file: Path, **more: Any) -> dict[str, Any]:
    return {"id": file.name, "cpus": int(file.read_text().split()[0]), **more}


def answer(queue: Path, request: dict[str, Any]) -> dict[str, Any]:
    for name in request["nodes"]:
        if request["action"] == "close":
            # This fails if someone else has just closed it.
            with (queue / "nodes" / name / "closed").open("x") as file:
                file.write(request["reason"])
        elif request["action"] == "open":
            (queue / "nodes" / name / "closed").unlink(missing_ok=True)
    nodes = [node(folder) for folder in sorted((queue / "nodes").iterdir())]
    jobs = [job(file, state="pending") for file in sorted(queue.glob("waiting/*"))]
    jobs += [job(file, state="running", runs_on=[file.parts[-3]]) for file in queue.glob("nodes/*/running/*")]
    return {"protocol": 1, "nodes": nodes, "jobs": jobs, "notice_seconds": SILENT_S}


if __name__ == "__main__":
    json.dump(answer(Path(sys.argv[1]), json.load(sys.stdin)), sys.stdout)
