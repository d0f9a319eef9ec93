#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_setup
short_description: Install what the node role's sudo rule starts (internal)
version_added: 0.1.0
author: The CLUES maintainers
description:
  - Runs on the node, as root. It writes C(/etc/clues-node.json) and, if the node stops itself,
    C(/usr/local/sbin/clues-node).
  - It fails if someone other than root could change a program that the rule names, or their Python.
  - The node role calls it. Its options may change in any release.
options:
  grant:
    description: The controller's account, and what it may have root do.
    type: dict
    required: true
  archive:
    description: The program.
    type: str
    required: true
  keeps_images:
    description: Whether the rule names C(clues-checkpoint) even if this is no workstation.
    type: bool
    default: false
attributes:
  check_mode:
    description: Reports the files that would change.
    support: full
  diff_mode:
    description: Shows no differences.
    support: none
"""

EXAMPLES = r"""
- name: Prepare a node
  ansible.builtin.include_role:
    name: clues.energy.node
"""

RETURN = r"""
files:
  description: The files that were written or removed, or in check mode would be.
  returned: success
  type: list
  elements: str
"""

import json

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.agent import config, grant
from ..module_utils.agent.errors import CheckpointError
from ..module_utils.installation import File, apply, differing, executable, refuse_if_replaceable

OPTIONS = {
    "grant": {"type": "dict", "required": True},
    "archive": {"type": "str", "required": True},
    "keeps_images": {"type": "bool", "default": False},
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    granted = grant.Grant(**module.params["grant"])
    programs = [grant.PROGRAM] if granted.sleep else []
    programs += [config.PROGRAM] if granted.lent_as or module.params["keeps_images"] else []
    # The grant goes last, as it vouches for the program.
    files = {
        grant.PROGRAM: executable(module.params["archive"]) if granted.sleep else None,
        grant.PATH: File(json.dumps(granted._asdict(), sort_keys=True).encode() + b"\n", 0o644),
    }
    try:
        for program in programs:
            refuse_if_replaceable(program)
        changes = differing(files)
        if not module.check_mode:
            apply(changes)
    except (CheckpointError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=bool(changes), files=[str(path) for path in changes])


if __name__ == "__main__":
    main()
