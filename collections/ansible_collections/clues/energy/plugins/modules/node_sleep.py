#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_sleep
short_description: Power off, suspend or hibernate this node, if it can be woken again
version_added: 0.1.0
author: The CLUES maintainers
description:
  - Runs on the node, as root. It checks that the node can sleep in the way asked and can be woken, and otherwise
    fails with the remedy.
  - It then starts C(systemctl poweroff), C(systemctl suspend) or C(systemctl hibernate) in the background, and
    returns before the connection drops. Where there is no C(systemctl), it powers off with C(poweroff).
  - It does not look for jobs, nor without O(unless_owner) for users. Close the node in its resource manager first.
requirements:
  - Linux
  - ethtool, for O(wake=wol)
options:
  method:
    description:
      - How to sleep. Every method is refused while its systemd target or service is masked or a program holds a
        blocking inhibitor against it.
      - V(suspend) needs C(mem) in C(/sys/power/state). V(hibernate) needs C(disk) there, a resume device, and a swap
        area on disk with room for the anonymous memory in use. Both are refused if logind says that it cannot do them,
        as when C(sleep.conf) forbids it.
    type: str
    choices: [poweroff, suspend, hibernate]
    default: poweroff
  wake:
    description:
      - How the node will be woken.
      - V(wol) needs a connected card that has O(mac) and supports magic packets, and arms it if need be.
      - V(bmc) is refused with O(method=suspend), as a BMC may report a suspended node as on, and then cannot wake it.
      - V(other) checks nothing.
    type: str
    choices: [bmc, wol, other]
    default: other
  mac:
    description:
      - With O(wake=wol), the address that the magic packet will carry, in any form that M(clues.energy.wake_on_lan)
        takes. It may be a card's current or permanent address, also inside a bond.
    type: raw
  hostnames:
    description:
      - Refuse unless the machine's host name is one of these, whatever its domain and case. This guards against an
        address that has come to lead to another machine.
    type: list
    elements: str
  unless_owner:
    description:
      - Refuse while someone is logged in, uses the keyboard or mouse, or keeps more than O(owner_load) CPUs busy
        outside Slurm. Remote logins and load of the account that Ansible uses do not count.
    type: bool
    default: false
  owner_load:
    description: With O(unless_owner), the load that means that the owner is there.
    type: float
    default: 0.3
  delay:
    description: Seconds from the module's return to the command, at most 3600.
    type: float
    default: 2
attributes:
  check_mode:
    description: Runs every check, and neither arms a card nor sleeps.
    support: full
  diff_mode:
    description: Shows no differences.
    support: none
notes:
  - Programs are looked for on E(PATH) only.
  - The command runs after the task has ended, so its failure goes to the node's syslog. Confirm from outside that the
    node went down.
  - A command that is over ten seconds late is dropped, so that a node which slept in the meantime is not put back to
    sleep as it wakes.
"""

EXAMPLES = r"""
- name: Check that this node could hibernate
  clues.energy.node_sleep:
    method: hibernate
  become: true
  check_mode: true

- name: Suspend until a magic packet comes
  clues.energy.node_sleep:
    method: suspend
    wake: wol
    mac: "52:54:00:12:34:56"
  become: true
"""

RETURN = r"""
sent:
  description: Whether the command was scheduled. False after a refusal, and in check mode.
  returned: always
  type: bool
owner:
  description: With O(unless_owner), the sign of the owner for which it refused.
  returned: after such a refusal
  type: str
msg:
  description: What was done, or why not and the remedy.
  returned: always
  type: str
  sample: armed Wake-on-LAN on eno1; suspend in 2 s
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.sleeping import DELAY_S, go_to_sleep

OPTIONS = {
    "method": {"type": "str", "choices": ["poweroff", "suspend", "hibernate"], "default": "poweroff"},
    "wake": {"type": "str", "choices": ["bmc", "wol", "other"], "default": "other"},
    "mac": {"type": "raw"},
    "hostnames": {"type": "list", "elements": "str"},
    "unless_owner": {"type": "bool", "default": False},
    "owner_load": {"type": "float", "default": 0.3},
    "delay": {"type": "float", "default": DELAY_S},
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    result = go_to_sleep(module.params, check=module.check_mode)
    (module.fail_json if result.pop("failed", False) else module.exit_json)(**result)


if __name__ == "__main__":
    main()
