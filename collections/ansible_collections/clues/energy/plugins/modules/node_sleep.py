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

import socket

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.agent.owner import against_sleep
from ..module_utils.mac import parse_mac
from ..module_utils.program import run_later
from ..module_utils.readiness import Card, NotReadyError, sleep_command, wake_cards

OPTIONS = {
    "method": {"type": "str", "choices": ["poweroff", "suspend", "hibernate"], "default": "poweroff"},
    "wake": {"type": "str", "choices": ["bmc", "wol", "other"], "default": "other"},
    "mac": {"type": "raw"},
    "hostnames": {"type": "list", "elements": "str"},
    "unless_owner": {"type": "bool", "default": False},
    "owner_load": {"type": "float", "default": 0.3},
    "delay": {"type": "float", "default": 2},
}
LONGEST_DELAY_S = 3600


def check_identity(hostnames: list[str] | None) -> None:
    own = socket.gethostname()
    if hostnames and own.lower().partition(".")[0] not in {name.lower().partition(".")[0] for name in hostnames}:
        raise NotReadyError(f"the login leads to a machine called {own}, not {hostnames[0]}; check ansible_host")


def cards_to_arm(method: str, wake: str, mac: object) -> list[Card]:
    if wake == "bmc" and method == "suspend":
        raise NotReadyError("a BMC may not wake a suspended node; use poweroff or hibernate, or wake by Wake-on-LAN")
    if wake != "wol":
        return []
    if mac in (None, ""):
        raise NotReadyError("waking by Wake-on-LAN needs the card's address; set mac")
    try:
        address = parse_mac(mac)
    except ValueError as error:
        raise NotReadyError(str(error)) from None
    return [card for card in wake_cards(address) if not card.armed]


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    method, delay_s = module.params["method"], module.params["delay"]
    done = []
    try:
        if not 0 <= delay_s <= LONGEST_DELAY_S:
            raise NotReadyError(f"delay must be from 0 to {LONGEST_DELAY_S} seconds")
        check_identity(module.params["hostnames"])
        if module.params["unless_owner"] and (owner := against_sleep(module.params["owner_load"])):
            module.fail_json(sent=False, owner=owner, msg=owner)
        argv = sleep_command(method)
        cards = cards_to_arm(method, module.params["wake"], module.params["mac"])
        if module.check_mode:
            steps = [*(f"would arm Wake-on-LAN on {card.name}" for card in cards), f"ready to {method}"]
            module.exit_json(changed=True, sent=False, msg="; ".join(steps))
        for card in cards:
            card.arm()
            done.append(f"armed Wake-on-LAN on {card.name}")
        run_later(argv, delay_s)
    except (NotReadyError, OSError) as error:
        module.fail_json(changed=bool(done), sent=False, msg="; ".join([*done, str(error)]))
    module.exit_json(changed=True, sent=True, msg="; ".join([*done, f"{method} in {delay_s:g} s"]))


if __name__ == "__main__":
    main()
