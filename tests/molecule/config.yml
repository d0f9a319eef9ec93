---
# What the scenarios share. tests/lab/test_roles.py runs them, inside the lab and nowhere else.
prerun: false
ansible:
  env:
    ANSIBLE_PIPELINING: "true"
    ANSIBLE_HOST_KEY_CHECKING: "true"
  executor:
    args:
      ansible_playbook:
        - --inventory=${CLUES_LAB_INVENTORY}
scenario:
  test_sequence: [check, converge, idempotence, verify]
