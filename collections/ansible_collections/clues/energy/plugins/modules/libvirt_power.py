#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: libvirt_power
short_description: Start or shut down many libvirt domains
version_added: 0.1.0
author: The CLUES maintainers
description:
  - Reads and sets the state of a list of domains in one task, through C(virsh).
  - On is C(start), and off is C(shutdown), which the guest must heed. C(destroy) is sent only with O(force).
  - A domain that is paused, suspended or crashed counts as on.
  - A transient domain is never switched off, as it would vanish.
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
      domain:
        description: This node's O(domain).
        type: str
      uri:
        description: This node's O(uri).
        type: str
  domain:
    description:
      - The domain's name or UUID, never its ID. By default, the node's name.
    type: str
  uri:
    description:
      - The hypervisor, such as C(qemu+ssh://root@kvm1/system). Its login must ask for no password.
    type: str
    default: qemu:///system
requirements:
  - virsh
"""

EXAMPLES = r"""
- name: Shut two guests down, and destroy any that still runs after two minutes
  clues.energy.libvirt_power:
    state: "off"
    wait: 120
    force: true
    uri: qemu+ssh://root@kvm1.example.org/system
    nodes:
      - {name: n01}
      - {name: n02, domain: compute-02}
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
"""

from ..module_utils.batch import Spec, batch_module, run_batch
from ..module_utils.libvirt import Libvirt

NODE_OPTIONS: Spec = {"domain": {"type": "str"}, "uri": {"type": "str", "default": "qemu:///system"}}


def main() -> None:
    run_batch(batch_module(NODE_OPTIONS), Libvirt)


if __name__ == "__main__":
    main()
