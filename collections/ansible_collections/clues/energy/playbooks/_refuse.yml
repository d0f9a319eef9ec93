---
- name: Refuse an inventory with nothing to manage
  hosts: localhost
  gather_facts: false
  tags: [always]
  tasks:
    - name: Look for the managed group
      ansible.builtin.fail:
        msg: The inventory has no hosts in the group clues_nodes. Is it named with -i, and could Ansible parse it?
      when: not groups.get('clues_nodes')
