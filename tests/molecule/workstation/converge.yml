---
- name: Prepare the workstation
  hosts: n1
  gather_facts: false
  roles:
    - clues.energy.workstation
