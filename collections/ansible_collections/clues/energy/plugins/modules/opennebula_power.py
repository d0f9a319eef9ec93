#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: opennebula_power
short_description: Resume or power off many virtual machines in OpenNebula
version_added: 0.1.0
author: The CLUES maintainers
description:
  - Reads and sets the state of a list of existing VMs in one task. It never creates or terminates one.
  - On is C(resume), and off is C(poweroff) or C(undeploy). Their hard forms are sent only with O(force).
  - A VM that is pending, booting or shutting down counts as powered. One that is on hold, has failed or is in the state
    C(UNKNOWN) is neither on nor off, and fails.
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
      vm:
        description: This node's O(vm).
        type: str
      undeploy:
        description: This node's O(undeploy).
        type: bool
      url:
        description: This node's O(url).
        type: str
      auth_file:
        description: This node's O(auth_file).
        type: path
      validate_certs:
        description: This node's O(validate_certs).
        type: bool
      ca_path:
        description: This node's O(ca_path).
        type: path
  vm:
    description:
      - The VM's ID, or the name of exactly one VM that the account owns. By default, the node's name.
    type: str
  undeploy:
    description:
      - Undeploy the VM, which frees its host. A VM that is powered off keeps its share of the host.
    type: bool
    default: false
  url:
    description:
      - The XML-RPC endpoint. By default E(ONE_XMLRPC), or else C(http://localhost:2633/RPC2).
    type: str
  auth_file:
    description:
      - A file that holds C(user:password). By default E(ONE_AUTH), or else C(~/.one/one_auth).
    type: path
  validate_certs:
    description:
      - Whether to verify the endpoint's certificate and name.
    type: bool
    default: true
  ca_path:
    description:
      - A PEM file of certificates to trust in place of the system's.
    type: path
requirements:
  - pyone
notes:
  - The connection is always direct. No proxy is used, and no redirect is followed.
"""

EXAMPLES = r"""
- name: Resume two VMs, and wait until both run
  clues.energy.opennebula_power:
    state: "on"
    wait: 300
    url: https://one.example.org/RPC2
    auth_file: /etc/clues/one_auth
    nodes:
      - {name: n01}
      - {name: n02, vm: "412"}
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

from ..module_utils.batch import TLS_OPTIONS, Spec, batch_module, run_batch
from ..module_utils.one_vm import OneVm

NODE_OPTIONS: Spec = {
    "vm": {"type": "str"},
    "undeploy": {"type": "bool", "default": False},
    "url": {"type": "str"},
    "auth_file": {"type": "path"},
    **TLS_OPTIONS,
}


def main() -> None:
    run_batch(batch_module(NODE_OPTIONS), OneVm)


if __name__ == "__main__":
    main()
