---
- name: Install from a wheel, as a service
  hosts: head
  gather_facts: false
  roles:
    - clues.energy.controller
