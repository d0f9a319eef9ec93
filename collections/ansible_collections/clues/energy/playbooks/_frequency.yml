---
# `clues frequency setup`, and in check mode `clues doctor`.

- name: Install clues-frequency
  hosts: clues_nodes
  gather_facts: false
  tags: [always]
  become: true
  vars:
    ansible_pipelining: true
  tasks:
    - name: Check each node's frequencies, and give it the prolog
      clues.energy.engine:
        step: setup_frequency
        work: "{{ _clues_work }}"
