#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: job_checkpoint
short_description: Measure this node's jobs, or save one to the checkpoint store
version_added: 0.1.0
author: The CLUES maintainers
description:
  - Runs on the node, as root, after M(clues.energy.checkpoint_setup).
  - It acts on the commands that jobs have started with C(clues checkpoint run), and does not requeue anything.
options:
  state:
    description:
      - V(query) only measures.
      - V(saved) checkpoints the job's commands one after another, commits their images, and lets them go on.
      - V(held) does the same, but leaves them frozen until the job is requeued. If one fails, all go on.
      - V(running) lets held commands go on.
    type: str
    choices: [query, saved, held, running]
    default: query
  job:
    description: The job's own number, which for a task of an array is its E(SLURM_JOB_ID). Required except to query.
    type: str
  timeout:
    description: Seconds after which saving is given up.
    type: float
    default: 600
attributes:
  check_mode:
    description: Only measures.
    support: full
  diff_mode:
    description: Shows no differences.
    support: none
"""

EXAMPLES = r"""
- name: Save a job and hold it
  clues.energy.job_checkpoint:
    job: "4211"
    state: held
  become: true

- name: Requeue it, so that it continues elsewhere
  ansible.builtin.command: scontrol requeue 4211
  become: true
  changed_when: true
"""

RETURN = r"""
tasks:
  description: The commands, as they were before any was saved.
  returned: always
  type: list
  elements: dict
  sample: [{id: 4211-873, job: "4211", uid: 1000, kind: criu, size_mb: 512.3, unsaved_cpu_s: 7200.5, held: false}]
saved:
  description: The outcome for each command that was tried, by its id.
  returned: always
  type: dict
  sample: {4211-873: {ok: true, size_mb: 512.9, cpu_s: 7200.6, message: saved}}
"""

import os
import time

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.agent import tasks

OPTIONS = {
    "state": {"type": "str", "choices": ["query", "saved", "held", "running"], "default": "query"},
    "job": {"type": "str"},
    "timeout": {"type": "float", "default": 600},
}


def main() -> None:
    needs_job = [("state", state, ["job"]) for state in ("saved", "held", "running")]
    module = AnsibleModule(argument_spec=OPTIONS, required_if=needs_job, supports_check_mode=True)
    state, job, deadline = module.params["state"], module.params["job"], time.time() + module.params["timeout"]
    if os.geteuid() != 0:
        module.fail_json(msg="this needs root; set become: true", tasks=[], saved={})
    if not module.params["timeout"] > 0:
        module.fail_json(msg="timeout must be above 0 seconds", tasks=[], saved={})
    found = [task for task in tasks.running() if job in (None, task.job)]
    saved: dict[str, dict[str, object]] = {}
    result = {"tasks": [task._asdict() for task in found], "saved": saved}
    if state in ("saved", "held") and not found:
        module.fail_json(msg=f"job {job} runs nothing under `clues checkpoint run` on this node", **result)
    # A held command has its image already, and one that is not held runs already.
    is_as_wanted = {"held": all(task.held for task in found), "running": not any(task.held for task in found)}
    changed = state != "query" and not is_as_wanted.get(state)
    if state == "query" or module.check_mode:
        module.exit_json(changed=changed, **result)

    failures = []
    for task in found:
        if state != "running":
            outcome = tasks.save(task.id, deadline=deadline, progress=lambda *_: None)
            saved[task.id] = outcome._asdict()
            failures += [] if outcome.ok else [outcome.message]
    if state != "held" or failures:
        for task in found:
            tasks.resume(task.id)
    if failures:
        module.fail_json(msg=f"job {job} was not saved: {failures[0]}", changed=len(failures) < len(found), **result)
    module.exit_json(changed=changed, **result)


if __name__ == "__main__":
    main()
