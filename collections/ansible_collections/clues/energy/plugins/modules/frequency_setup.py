#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: frequency_setup
short_description: Install the Slurm prolog and epilog that set a job's CPU frequency
version_added: 0.1.0
author: The CLUES maintainers
description:
  - Runs on the node, as root. It installs C(/usr/local/sbin/clues-frequency), which serves as both C(Prolog) and
    C(Epilog), with its code and settings in C(/usr/local/lib/clues-frequency). It does not edit C(slurm.conf).
  - The program always exits with 0.
requirements:
  - Linux
options:
  state:
    description:
      - V(absent) restores the frequency, and leaves only a program that does nothing, since Slurm drains a node
        whose prolog is missing.
    type: str
    choices: [present, absent]
    default: present
  frequencies:
    description:
      - The MHz at which jobs may run. The highest is full speed. One that the node lacks is refused.
      - With fewer than two, every job runs at full speed.
    type: list
    elements: int
    default: []
  slurm_bin_dir:
    description: The folder of Slurm's commands, if it is not one of the system's.
    type: path
  sysfs_root:
    description: Where sysfs is mounted.
    type: path
    default: /sys
attributes:
  check_mode:
    description: Checks the frequencies, and reports the files that would change.
    support: full
  diff_mode:
    description: Shows no differences.
    support: none
notes:
  - The program runs on the Python that runs this module. The module fails if anyone but root can change that.
"""

EXAMPLES = r"""
- name: Let advice slow jobs down
  clues.energy.frequency_setup:
    frequencies: [2300, 1900, 1500]
  become: true
"""

RETURN = r"""
files:
  description: The files that were written or removed, or in check mode would be.
  returned: success
  type: list
  elements: str
notes:
  description: That the node has no cpufreq, or is faster than the highest of O(frequencies).
  returned: success
  type: list
  elements: str
"""

import inspect
import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import cpufreq, frequency_prolog
from ..module_utils.agent.errors import CheckpointError
from ..module_utils.cpufreq import NO_CPUFREQ, PROGRAM, STATE_DIR, Cpus, FrequencyError
from ..module_utils.installation import File, apply, differing, refuse_if_replaceable

OPTIONS = {
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "frequencies": {"type": "list", "elements": "int", "default": []},
    "slurm_bin_dir": {"type": "path"},
    "sysfs_root": {"type": "path", "default": "/sys"},
}

_FOLDER = Path("/usr/local/lib/clues-frequency")
_HEADER = "#!/bin/sh\n# Written by clues.energy.frequency_setup. Slurm drains a node whose prolog or epilog fails.\n"
_MAIN = f"from clues_frequency.frequency_prolog import main\n\nmain({str(_FOLDER / 'settings.json')!r})\n"
_MOST_S = 20
_TURBO = 1.01


def _files(options: dict[str, Any]) -> dict[Path, File | None]:
    settings = {key: options[key] for key in ("frequencies", "slurm_bin_dir", "sysfs_root")} | {"state_dir": STATE_DIR}
    texts = {
        "clues_frequency/cpufreq.py": inspect.getsource(cpufreq),
        "clues_frequency/frequency_prolog.py": inspect.getsource(frequency_prolog),
        "settings.json": json.dumps(settings, indent=2) + "\n",
        "__main__.py": _MAIN,
    }
    if options["state"] == "absent":
        return {Path(PROGRAM): File(f"{_HEADER}exit 0\n".encode(), 0o755), **{_FOLDER / name: None for name in texts}}
    command = shlex.join(["timeout", "-s", "KILL", str(_MOST_S), sys.executable, "-ISB", str(_FOLDER)])
    script = f"{_HEADER}PATH=/usr/bin:/bin {command} </dev/null >/dev/null 2>&1\nexit 0\n"
    files: dict[Path, File | None] = {_FOLDER / name: File(text.encode(), 0o644) for name, text in texts.items()}
    return {**files, Path(PROGRAM): File(script.encode(), 0o755)}


def _notes(cpus: Cpus, frequencies: list[int]) -> list[str]:
    if not frequencies:
        return []
    # Only root can read what a job's cap has replaced.
    if (full_speed := cpus.limit_mhz() if os.geteuid() else cpus.full_speed_mhz()) is None:
        return [NO_CPUFREQ]
    cpus.check(frequencies)
    if full_speed > _TURBO * max(frequencies):
        return [f"its full speed is {full_speed} MHz; list that too, or time limits may stretch too little"]
    return []


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    options = module.params
    cpus = Cpus(options["sysfs_root"], STATE_DIR)
    try:
        if os.geteuid() != 0 and not module.check_mode:
            raise FrequencyError("this needs root; set become: true")
        if not all(path.startswith("/") for path in (options["sysfs_root"], options["slurm_bin_dir"] or "/")):
            raise FrequencyError("sysfs_root and slurm_bin_dir must be absolute paths")
        notes = _notes(cpus, options["frequencies"])
        if options["state"] == "present":
            refuse_if_replaceable(Path(PROGRAM))
        changes = differing(_files(options))
        if not module.check_mode:
            apply(changes)
            if options["state"] == "absent":
                with cpus.locked():
                    cpus.restore()
    except (CheckpointError, FrequencyError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=bool(changes), files=[str(path) for path in changes], notes=notes)


if __name__ == "__main__":
    main()
