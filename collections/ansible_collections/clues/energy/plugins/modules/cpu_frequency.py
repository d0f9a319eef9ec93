#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cpu_frequency
short_description: Cap the frequency of a node's CPUs, or restore it
version_added: 0.1.0
author: The CLUES maintainers
description:
  - Runs on the node, as root. It lowers C(scaling_max_freq) of every cpufreq policy, and leaves the governor alone.
  - What was there is saved first. A boot, or the prolog or epilog of M(clues.energy.frequency_setup), also restores it.
  - A node with no cpufreq is left at full speed, with a warning.
requirements:
  - Linux
options:
  state:
    description: V(capped) sets O(mhz), V(restored) puts back what was there before, and V(query) only reads.
    type: str
    choices: [capped, restored, query]
    default: capped
  mhz:
    description: The frequency. One that the node lacks is refused. A lower cap that the site has set is kept.
    type: int
  sysfs_root:
    description: Where sysfs is mounted.
    type: path
    default: /sys
  state_dir:
    description: Where the former limits are saved. Only root may write it, and a boot should empty it.
    type: path
    default: /run/clues-frequency
attributes:
  check_mode:
    description: Says whether any limit would change.
    support: full
  diff_mode:
    description: Shows no differences.
    support: none
notes:
  - It has been tested on a sysfs tree made for the test, and not on real hardware.
"""

EXAMPLES = r"""
- name: Slow the node down
  clues.energy.cpu_frequency:
    mhz: 1900
  become: true

- name: Bring it back to full speed
  clues.energy.cpu_frequency:
    state: restored
  become: true
"""

RETURN = r"""
cpufreq:
  description: Whether the node has cpufreq.
  returned: success
  type: bool
mhz:
  description: The highest limit among its CPUs when the task ends; null with no cpufreq.
  returned: success
  type: int
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.cpufreq import NO_CPUFREQ, STATE_DIR, Cpus, FrequencyError

OPTIONS = {
    "state": {"type": "str", "choices": ["capped", "restored", "query"], "default": "capped"},
    "mhz": {"type": "int"},
    "sysfs_root": {"type": "path", "default": "/sys"},
    "state_dir": {"type": "path", "default": STATE_DIR},
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    state, mhz = module.params["state"], module.params["mhz"]
    if (state == "capped") != (mhz is not None):
        module.fail_json(msg="give mhz with state: capped, and with no other state")
    cpus = Cpus(module.params["sysfs_root"], module.params["state_dir"])
    if not cpus.policies:
        module.warn(NO_CPUFREQ)
        module.exit_json(changed=False, cpufreq=False, mhz=None, msg=NO_CPUFREQ)
    try:
        changed = state != "query" and bool(cpus.changes(mhz))
        if state != "query" and not module.check_mode:
            with cpus.locked():
                if mhz is None:
                    cpus.restore()
                else:
                    cpus.cap(mhz)
    except (FrequencyError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=changed, cpufreq=True, mhz=cpus.limit_mhz())


if __name__ == "__main__":
    main()
