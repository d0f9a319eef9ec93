#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: wake_on_lan
short_description: Wake many nodes with magic packets
version_added: 0.1.0
author: The CLUES maintainers
description:
  - Sends each node a Wake-on-LAN packet over UDP, of 102 bytes, or 108 with a SecureOn password.
  - Nothing answers such a packet, so the task always reports a change. A node that is awake ignores it.
  - It needs no privilege and only Python's standard library. To reach another subnet, delegate it to a host there.
extends_documentation_fragment:
  - clues.energy.batch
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
      mac:
        description: This node's O(mac).
        type: raw
      password:
        description: This node's O(password).
        type: raw
      broadcast:
        description: This node's O(broadcast).
        type: str
      port:
        description: This node's O(port).
        type: int
      interface:
        description: This node's O(interface).
        type: str
  mac:
    description:
      - The card's MAC address, with colons, dashes, dots or no separator, in either case.
      - Quote it. YAML reads some addresses as numbers; those are recovered where only one reading is possible.
    type: raw
  password:
    description: The SecureOn password, six bytes written like a MAC address. It crosses the network in clear.
    type: raw
  broadcast:
    description:
      - The IPv4 address to send to.
      - On Linux the default goes out on every interface that is up, can broadcast and has an IPv4 address.
    type: str
    default: 255.255.255.255
  port:
    description: The UDP port to send to.
    type: int
    default: 9
  interface:
    description: Send only on this interface, which need not have an address. Linux only.
    type: str
seealso:
  - module: clues.energy.node_sleep
"""

EXAMPLES = r"""
- name: Wake two workstations from a host on their subnet
  clues.energy.wake_on_lan:
    nodes:
      - {name: ws01, mac: "52:54:00:12:34:56"}
      - {name: ws02, mac: "52-54-00-AB-CD-EF", password: "{{ vault_secureon }}"}
  delegate_to: relay.example.org
  run_once: true
"""

RETURN = r"""
nodes:
  description: The result for each node, keyed by its name.
  returned: always
  type: dict
  sample: {"n01": {"ok": true, "changed": true, "sent": true, "powered": null, "msg": "magic packet for ..."}}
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
      description: Always V(null).
      type: bool
    msg:
      description: One line on what was done, or what went wrong.
      type: str
"""

from ..module_utils.batch import Spec, batch_module, run_batch
from ..module_utils.magic_packet import EVERYWHERE, MagicPacket

NODE_OPTIONS: Spec = {
    "mac": {"type": "raw"},
    "password": {"type": "raw", "no_log": True},
    "broadcast": {"type": "str", "default": EVERYWHERE},
    "port": {"type": "int", "default": 9},
    "interface": {"type": "str"},
}


def main() -> None:
    run_batch(batch_module(NODE_OPTIONS, stateful=False), MagicPacket)


if __name__ == "__main__":
    main()
