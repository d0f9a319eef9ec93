"""Documentation of the options that `module_utils/batch.py` shares between modules."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  timeout:
    description:
      - Seconds allowed for one attempt on one node. An attempt that overruns by a second is killed.
      - A failure that may pass is tried once more, a second later. A refused login is not.
    type: float
    default: 20
  parallel:
    description: How many nodes are talked to at once. A node that is only being waited for does not count.
    type: int
    default: 32
attributes:
  check_mode:
    description: Reads and checks, and reports what would be sent.
    support: full
  diff_mode:
    description: Shows no differences.
    support: none
notes:
  - Every node is tried, and then the task fails if any of them failed. RV(nodes) is returned either way.
  - Turn Ansible's pipelining on, or it writes the task's arguments, passwords included, to a temporary file.
"""

    STATE = r"""
options:
  state:
    description:
      - The wanted power state. It is read first, and a node that is already in it is sent nothing.
      - V(off) asks the operating system to shut down. V(query) only reads.
    type: str
    required: true
    choices: ["on", "off", query]
  wait:
    description:
      - Seconds to poll for the wanted state. A node that has not reached it by then fails.
      - With V(0) the state is read once more, and a node that took the command succeeds even if it is not there yet.
    type: float
    default: 0
  force:
    description:
      - With O(state=off), cut the power of a node that is still on after the graceful request and O(wait).
      - A node that offers no graceful request is cut after O(wait). One that could not be asked is not cut.
      - With O(wait=0) the cut follows at once, and leaves the operating system no time to shut down.
    type: bool
    default: false
"""

    METER = r"""
options:
  read_watts:
    description:
      - With O(state=query), also ask each BMC for its node's draw, and return it as RV(nodes.watts).
      - A meter that is missing, fails or does not answer within O(timeout) fails no node.
    type: bool
    default: false
"""

    LOGIN = r"""
options:
  username:
    description: The user on the BMC, for nodes that name none.
    type: str
  password:
    description: That user's password, for nodes that have none.
    type: str
"""
