---
- name: Prepare the node
  hosts: n1
  gather_facts: false
  roles:
    - clues.energy.node
