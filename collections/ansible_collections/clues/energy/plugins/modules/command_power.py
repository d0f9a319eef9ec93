#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: command_power
short_description: Switch many nodes on or off with a site's own commands
version_added: 0.1.0
author: The CLUES maintainers
description:
  - Runs a command for each node, such as a script for a power strip or a cloud's client.
  - A command is a list of words, or a string that is split as a shell would split it. No shell runs it, so variables,
    pipes and wildcards are plain text. E(CLUES_NODE) holds the node's name.
  - At O(timeout) the command's whole process group is killed. One that fails or times out is run once more, so it
    must be safe to repeat.
extends_documentation_fragment:
  - clues.energy.batch
  - clues.energy.batch.state
options:
  nodes:
    description: The nodes. An option that a node leaves out is taken from the top level.
    type: list
    elements: dict
    required: true
    suboptions:
      name:
        description: The key of this node's result.
        type: str
        required: true
      on_command:
        description: This node's O(on_command).
        type: raw
      off_command:
        description: This node's O(off_command).
        type: raw
      status_command:
        description: This node's O(status_command).
        type: raw
      force_off_command:
        description: This node's O(force_off_command).
        type: raw
      environment:
        description: This node's O(environment).
        type: raw
  on_command:
    description: Switches the node on. Exit status 0 means that the request was taken.
    type: raw
  off_command:
    description: Shuts the node down gracefully.
    type: raw
  status_command:
    description:
      - Exits with 0 if the node is on and 1 if it is off. Anything else is an error. It also runs in check mode.
      - Without it the other commands always run and RV(nodes.powered) is V(null). O(wait) is then only the pause
        before O(force_off_command).
    type: raw
  force_off_command:
    description: Cuts the power. Run only with O(force).
    type: raw
  environment:
    description:
      - A dictionary of variables for the commands. A node's own dictionary replaces this one.
      - Hand passwords over here, never in a command. Every value is treated as a secret, and masked in the output.
    type: raw
"""

EXAMPLES = r"""
- name: Switch on an outlet of a power strip
  clues.energy.command_power:
    state: "on"
    environment:
      PDU_PASSWORD: "{{ vault_pdu_password }}"
    nodes:
      - name: n01
        on_command: [/usr/local/bin/pdu, "on", "7"]
        status_command: /usr/local/bin/pdu is-on 7
  delegate_to: localhost
  run_once: true
"""

RETURN = r"""
nodes:
  description: The result for each node, keyed by its name.
  returned: always
  type: dict
  sample: {"n01": {"ok": true, "changed": true, "sent": true, "powered": true, "msg": "power-on sent"}}
  contains:
    ok:
      description: Whether this node succeeded.
      type: bool
    changed:
      description: Whether a command was sent, or in check mode would be.
      type: bool
    sent:
      description: True if a command that changes power was or may have been delivered, false if certainly none was.
      type: bool
    powered:
      description: The last power state read, or V(null) if none was.
      type: bool
    msg:
      description: One line on what was done, or what went wrong.
      type: str
    rc:
      description:
        - The exit status of the last command that changes power or, if none ran, of O(status_command).
        - V(null) if nothing ran, or it timed out.
      type: int
    output:
      description: The last 4000 characters of that command's standard output and error.
      type: str
"""

from ..module_utils.batch import Spec, batch_module, run_batch
from ..module_utils.site_command import SiteCommand

NODE_OPTIONS: Spec = {
    "on_command": {"type": "raw"},
    "off_command": {"type": "raw"},
    "status_command": {"type": "raw"},
    "force_off_command": {"type": "raw"},
    "environment": {"type": "raw", "no_log": True},
}


def main() -> None:
    run_batch(batch_module(NODE_OPTIONS), SiteCommand, details={"rc": None, "output": ""})


if __name__ == "__main__":
    main()
