---
# A release, a migration, or work on the image store. _clues_work is the path of its description.

- name: Keep a line open to each node
  hosts: clues_nodes
  gather_facts: false
  tags: [always]
  strategy: ansible.builtin.linear
  run_once: true
  tasks:
    - name: Save, move or look after jobs' images
      clues.energy.engine:
        step: errand
        work: "{{ _clues_work }}"
