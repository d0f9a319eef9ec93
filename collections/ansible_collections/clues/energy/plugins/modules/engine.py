"""Documentation of the action plugin of the same name."""

DOCUMENTATION = r"""
module: engine
short_description: Run one step of a CLUES pass (internal)
description:
  - The link between this collection's playbooks and the engine, which must be installed beside ansible-core.
  - Its options may change in any release. Import the playbook C(clues.energy.reconcile) rather than call it.
author: The CLUES maintainers
options:
  step:
    description: The step to run.
    type: str
    required: true
  work:
    description: The file in which the pass keeps its work.
    type: path
  verb:
    description: What an order asks for.
    type: str
    choices: [wake, sleep, restore]
  relay:
    description: The host that sends magic packets in this step.
    type: str
  account:
    description: The account to which the node role gives its sudo rule.
    type: str
"""

EXAMPLES = r"""
- name: Run one pass
  ansible.builtin.import_playbook: clues.energy.reconcile
"""

RETURN = r"""
lines:
  description: What the step has to report.
  returned: by the first and the last step
  type: list
  elements: str
"""
