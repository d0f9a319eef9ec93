---
# `clues checkpoint setup`. Pipelining keeps the key off the disk.

- name: Install clues-checkpoint
  hosts: clues_nodes
  gather_facts: false
  tags: [always]
  become: true
  vars:
    ansible_pipelining: true
  tasks:
    - name: Give each node its program, store and key
      clues.energy.engine:
        step: setup
        work: "{{ _clues_work }}"
