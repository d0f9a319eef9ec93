#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: checkpoint_setup
short_description: Install the program that saves jobs and hands a workstation back
version_added: 0.1.0
author: The CLUES maintainers
description:
  - Runs on the node, as root. It installs C(/usr/local/bin/clues-checkpoint), with its settings in
    C(/etc/clues-checkpoint).
  - With a O(store), it also installs the site's key, and a sudo rule that lets every user start the program's helper
    and list their own images.
  - Jobs that are running keep the program and the settings that they started with.
requirements:
  - Linux, and sudo for a O(store)
  - Linux 5.9 and CRIU 3.18 or newer, for transparent checkpoints
options:
  state:
    description: V(absent) removes the program, its settings, the key and the sudo rule, and leaves the store alone.
    type: str
    choices: [present, absent]
    default: present
  store:
    description:
      - Where images are kept. An absolute path on a shared file system, or C([user@]host:/path), which the node's
        root reaches by SSH and where C(python3) must be installed.
      - The last folder of the path is made if it is missing. Give each Slurm cluster its own.
      - Without it, jobs run with no checkpoints.
    type: str
  key:
    description:
      - The secret that signs images, of 16 characters or more and the same on every node. Required with O(store).
      - Images signed with another key are refused.
    type: str
  ssh_options:
    description: Arguments for ssh, such as V(-p) and V(2222). The store's host key must be known to the node.
    type: list
    elements: str
    default: []
  ssh_identity_file:
    description: The private key on the node with which root logs in to the store.
    type: path
  criu:
    description: The CRIU program, which every user must be able to run. By default, the system's.
    type: path
  slurm_bin_dir:
    description: The folder of Slurm's commands, if it is not one of the system's.
    type: path
  slurm_conf:
    description: The path of C(slurm.conf), if it is not Slurm's default.
    type: path
  rate_limit_mb_s:
    description: The most that one transfer sends to the store, in MB a second. No limit by default, or with 0.
    type: float
  interval:
    description: The time between periodic checkpoints, such as V(30m), for jobs that name none. By default, never.
    type: str
  work_dir:
    description: A folder on a local disk for root alone, where images wait on their way to and from the store.
    type: path
    default: /var/spool/clues-checkpoint
  archive:
    description: Private. The module's action plugin puts the program here.
    type: str
attributes:
  check_mode:
    description: Reports the files that would change.
    support: full
  diff_mode:
    description: Shows no differences.
    support: none
notes:
  - The program runs on the Python that runs this module. With a O(store), the module fails if anyone but root can
    change that Python or the program's folder.
"""

EXAMPLES = r"""
- name: Let jobs be saved to a file server
  clues.energy.checkpoint_setup:
    store: checkpoints@files.example.org:/srv/checkpoints
    ssh_identity_file: /root/.ssh/checkpoints
    key: "{{ vault_checkpoint_key }}"
    interval: 2h
  become: true
"""

RETURN = r"""
files:
  description: The files that were written or removed, or in check mode would be.
  returned: success
  type: list
  elements: str
"""

import os
from contextlib import suppress

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.agent import config
from ..module_utils.agent.errors import CheckpointError
from ..module_utils.checkpoint_files import wanted_files
from ..module_utils.installation import apply, differing

OPTIONS = {
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "store": {"type": "str"},
    "key": {"type": "str", "no_log": True},
    "ssh_options": {"type": "list", "elements": "str", "default": []},
    "ssh_identity_file": {"type": "path"},
    "criu": {"type": "path"},
    "slurm_bin_dir": {"type": "path"},
    "slurm_conf": {"type": "path"},
    "rate_limit_mb_s": {"type": "float"},
    "interval": {"type": "str"},
    "work_dir": {"type": "path", "default": config.WORK},
    "archive": {"type": "str"},
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    try:
        if os.geteuid() != 0:
            raise CheckpointError("this needs root; set become: true")
        changes = differing(wanted_files(module.params))
        if not module.check_mode:
            apply(changes)
            if module.params["state"] == "absent":
                with suppress(OSError):
                    config.FOLDER.rmdir()
    except (CheckpointError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=bool(changes), files=[str(path) for path in changes])


if __name__ == "__main__":
    main()
