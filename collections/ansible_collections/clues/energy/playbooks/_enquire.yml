---
# One step that needs no pass, which _clues_verb names.

- name: Refuse an inventory with nothing to manage
  ansible.builtin.import_playbook: _refuse.yml

- name: Ask the engine
  hosts: clues_nodes
  gather_facts: false
  tags: [always]
  strategy: ansible.builtin.linear
  run_once: true
  tasks:
    - name: Read the site
      clues.energy.engine:
        step: "{{ _clues_verb }}"
      delegate_to: localhost
      register: _clues_answer

    - name: Report
      ansible.builtin.import_tasks: tasks/tell.yml
      vars:
        _clues_summary: "{{ _clues_answer.summary }}"
