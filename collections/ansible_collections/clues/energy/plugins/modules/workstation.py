#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: workstation
short_description: Start the guard of a workstation that is about to be lent (internal)
version_added: 0.1.0
author: The CLUES maintainers
description:
  - Runs on the workstation, as root. Unless its owner is there, it starts a process that frees the machine by the
    deadline, or as soon as the owner is back.
  - The passes call it. Its options may change in any release.
options:
  terms:
    description: The node's name, the window's end, the deadline, and what counts as an owner.
    type: dict
    required: true
  force:
    description: Start the guard even if the owner is there, so that it releases the machine at once.
    type: bool
    default: false
attributes:
  check_mode:
    description: Looks for the owner and tries Slurm, and starts nothing.
    support: full
  diff_mode:
    description: Shows no differences.
    support: none
"""

EXAMPLES = r"""
- name: Lend the workstations whose window is on
  ansible.builtin.import_playbook: clues.energy.reconcile
"""

RETURN = r"""
owner:
  description: The sign of the owner, or null.
  returned: success
  type: str
notes:
  description: What the guard has done by itself since it was last asked.
  returned: success
  type: list
  elements: str
"""

import json
import os

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.agent.config import PROGRAM

OPTIONS = {"terms": {"type": "dict", "required": True}, "force": {"type": "bool", "default": False}}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    if not os.access(PROGRAM, os.X_OK):
        module.fail_json(msg=f"it has no {PROGRAM}; run `clues checkpoint setup`")
    asked = {**module.params["terms"], "force": module.params["force"], "check": module.check_mode}
    status, output, errors = module.run_command([str(PROGRAM), "guard"], data=json.dumps(asked))
    if status:
        module.fail_json(msg=f"{PROGRAM} failed: {errors.strip().rpartition(chr(10))[2]}")
    answer = json.loads(output)
    if answer["error"]:
        module.fail_json(msg=answer["error"], notes=answer["notes"])
    module.exit_json(changed=not answer["owner"], owner=answer["owner"], notes=answer["notes"])


if __name__ == "__main__":
    main()
