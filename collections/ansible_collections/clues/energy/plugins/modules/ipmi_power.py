#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: ipmi_power
short_description: Switch many nodes on or off through their BMCs, by IPMI
version_added: 0.1.0
author: The CLUES maintainers
description:
  - Reads and sets the chassis power of a list of nodes in one task. Run it on a host that can reach their BMCs.
  - Off is an ACPI shutdown, like a short press of the power button. Power is cut only with O(force).
requirements:
  - pyghmi, for O(interface=lanplus)
  - ipmitool, for O(interface=lan)
extends_documentation_fragment:
  - clues.energy.batch
  - clues.energy.batch.state
  - clues.energy.batch.login
  - clues.energy.batch.meter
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
      address:
        description: This node's O(address).
        type: str
      username:
        description: This node's O(username).
        type: str
      password:
        description: This node's O(password).
        type: str
      interface:
        description: This node's O(interface).
        type: str
  address:
    description: The BMC, as C(host), C(host:port), an IPv6 address or C([IPv6]:port). The default port is 623.
    type: str
  interface:
    description: V(lanplus) is IPMI 2.0. V(lan) is IPMI 1.5, which old BMCs need and which is not encrypted.
    type: str
    choices: [lanplus, lan]
    default: lanplus
seealso:
  - module: clues.energy.redfish_power
"""

EXAMPLES = r"""
- name: Wake two nodes, one with an old BMC
  clues.energy.ipmi_power:
    state: "on"
    username: admin
    password: "{{ vault_bmc_password }}"
    nodes:
      - {name: n01, address: n01-bmc.example.org}
      - {name: n02, address: "192.0.2.12:623", interface: lan}
  delegate_to: localhost
  run_once: true

- name: Shut a node down, and cut its power if it is still on after five minutes
  clues.energy.ipmi_power:
    state: "off"
    wait: 300
    force: true
    username: admin
    password: "{{ vault_bmc_password }}"
    nodes:
      - {name: n01, address: n01-bmc.example.org}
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
    watts:
      description: The node's draw, from DCMI's Get Power Reading, or V(null) if there is none.
      returned: with O(read_watts)
      type: float
    msg:
      description: One line on what was done, or what went wrong.
      type: str
"""

from ..module_utils.batch import LOGIN_OPTIONS, batch_module, run_batch
from ..module_utils.ipmi import ipmi_switch


def main() -> None:
    interface = {"type": "str", "choices": ["lanplus", "lan"], "default": "lanplus"}
    run_batch(batch_module({**LOGIN_OPTIONS, "interface": interface}, metered=True), ipmi_switch)


if __name__ == "__main__":
    main()
