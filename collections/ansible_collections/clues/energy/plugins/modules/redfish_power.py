#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: redfish_power
short_description: Switch many nodes on or off through their BMCs, by Redfish
version_added: 0.1.0
author: The CLUES maintainers
description:
  - Reads and sets the power of a list of nodes in one task. Run it on a host that can reach their BMCs.
  - On is C(On), or C(ForceOn) where the BMC allows only that. Off is C(GracefulShutdown), or else C(PushPowerButton).
    C(ForceOff) is sent only with O(force).
  - A node that is already moving towards the wanted state is sent nothing. One that is moving away from it is given
    until O(timeout) to settle. In both transitions it counts as powered.
  - With O(state=off), a node found powering off reports RV(nodes.sent=true), whoever asked it to.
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
      validate_certs:
        description: This node's O(validate_certs).
        type: bool
      ca_path:
        description: This node's O(ca_path).
        type: path
  address:
    description:
      - The BMC, as a URL or as C(host[:port]), which means HTTPS.
      - Where a BMC has several systems, add the path of one, such as C(/redfish/v1/Systems/1). Without it the node
        fails, and its message lists them.
    type: str
  validate_certs:
    description: Whether to verify the BMC's certificate and name. Without that, an impostor can collect the password.
    type: bool
    default: true
  ca_path:
    description: A PEM file of certificates to trust in place of the system's.
    type: path
notes:
  - The login is HTTP Basic. Links and redirects are followed only within the same scheme, host and port.
  - The connection is always direct. Proxy variables and C(.netrc) are ignored.
seealso:
  - module: clues.energy.ipmi_power
"""

EXAMPLES = r"""
- name: Wake a server and one blade of a chassis, and wait until both are on
  clues.energy.redfish_power:
    state: "on"
    wait: 60
    username: admin
    password: "{{ vault_bmc_password }}"
    ca_path: /etc/pki/bmc-ca.pem
    nodes:
      - {name: n01, address: n01-bmc.example.org}
      - {name: n02, address: "https://chassis1.example.org/redfish/v1/Systems/2"}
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
      description: The node's draw, from its chassis's C(EnvironmentMetrics) or C(Power), or V(null) if there is none.
      returned: with O(read_watts)
      type: float
    msg:
      description: One line on what was done, or what went wrong.
      type: str
"""

from ..module_utils.batch import LOGIN_OPTIONS, TLS_OPTIONS, batch_module, run_batch
from ..module_utils.redfish import Redfish


def main() -> None:
    run_batch(batch_module({**LOGIN_OPTIONS, **TLS_OPTIONS}, metered=True), Redfish)


if __name__ == "__main__":
    main()
