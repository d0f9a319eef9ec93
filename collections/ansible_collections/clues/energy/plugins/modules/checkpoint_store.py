#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: checkpoint_store
short_description: List the images in the checkpoint store, or remove old ones
version_added: 0.1.0
author: The CLUES maintainers
description:
  - Runs as root on any one node that M(clues.energy.checkpoint_setup) has given a store.
  - It does not ask Slurm which jobs are left. Name them in O(keep_jobs).
options:
  state:
    description: V(query) lists. V(pruned) removes images and partial files, and touches no other file.
    type: str
    choices: [query, pruned]
    default: query
  keep_jobs:
    description: The jobs whose images stay, however old; their partial files do not. Required with O(state=pruned).
    type: list
    elements: str
  older_than:
    description: Remove only what was written longer ago than this, such as V(12h) or V(7d).
    type: str
    default: 1d
attributes:
  check_mode:
    description: Reports what would be removed.
    support: full
  diff_mode:
    description: Shows no differences.
    support: none
"""

EXAMPLES = r"""
- name: Ask Slurm for its jobs
  ansible.builtin.command: squeue --all --array --noheader --format=%A
  register: queue
  changed_when: false
  become: true
  run_once: true

- name: Remove the images of all others
  clues.energy.checkpoint_store:
    state: pruned
    keep_jobs: "{{ queue.stdout_lines }}"
  become: true
  run_once: true
"""

RETURN = r"""
images:
  description: What is in the store, or with O(state=pruned) what was removed. C(state) is ok, partial or corrupt.
  returned: success
  type: list
  elements: dict
  sample:
    - {file: 1000-4211-5f0c2d9e41b7a3c86d1e0f42-1.image, state: ok, uid: 1000, user: alice, job: "4211", name: solver,
       kind: criu, size_mb: 512.9, cpu_s: 7200.6, created_at: 1767225600.0, host: ws07}
"""

import os
import time

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.agent import config, images
from ..module_utils.agent.errors import CheckpointError
from ..module_utils.agent.run_options import duration

OPTIONS = {
    "state": {"type": "str", "choices": ["query", "pruned"], "default": "query"},
    "keep_jobs": {"type": "list", "elements": "str"},
    "older_than": {"type": "str", "default": "1d"},
}


def main() -> None:
    needs = [("state", "pruned", ["keep_jobs"])]
    module = AnsibleModule(argument_spec=OPTIONS, required_if=needs, supports_check_mode=True)
    options = module.params
    if os.geteuid() != 0:
        module.fail_json(msg="this needs root; set become: true")
    try:
        before = time.time() - duration(options["older_than"])
    except ValueError:
        module.fail_json(msg=f"older_than must be a time such as 12h, not {options['older_than']!r}")
    try:
        if options["state"] == "query":
            module.exit_json(changed=False, images=images.listing(config.load()))
        removed = images.prune(config.load(), set(options["keep_jobs"]), before, module.check_mode)
    except CheckpointError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=bool(removed), images=removed)


if __name__ == "__main__":
    main()
