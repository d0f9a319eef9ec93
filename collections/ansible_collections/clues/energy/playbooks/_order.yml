---
# An order, which _clues_verb names.

- name: Refuse an inventory with nothing to manage
  ansible.builtin.import_playbook: _refuse.yml

- name: Carry out the order
  hosts: clues_nodes
  gather_facts: false
  tags: [always]
  strategy: ansible.builtin.linear
  any_errors_fatal: true
  vars:
    ansible_pipelining: true
    _clues_errands: >-
      {{ _clues_left.logins | default([]) | selectattr('host', 'eq', inventory_hostname) | map(attribute='errand') }}
  tasks:
    - name: Run its passes
      block:
        - name: Run the first round, which runs the next
          ansible.builtin.import_tasks: tasks/round.yml
      rescue:
        - name: Keep the cause
          ansible.builtin.import_tasks: tasks/give_up.yml
          vars:
            _clues_work: "{{ _clues_round.work | default('') }}"

        - name: End the pass, and let go of the lease
          clues.energy.engine:
            step: abandon
          run_once: true
          delegate_to: localhost
          register: _clues_round

    - name: Report
      ansible.builtin.import_tasks: tasks/tell.yml
      run_once: true
      vars:
        _clues_summary: "{{ _clues_round.summary }}"
