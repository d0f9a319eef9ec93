---
# One pass: put idle nodes to sleep, and wake those that jobs need. Honours --check and --limit.

- name: Refuse an inventory with nothing to manage
  ansible.builtin.import_playbook: _refuse.yml

- name: Decide
  hosts: clues_nodes
  gather_facts: false
  tags: [always]
  strategy: ansible.builtin.linear
  tasks:
    - name: Read the scheduler and make the plan
      clues.energy.engine:
        step: "{{ 'begin_release' if _clues_releases | default(false) else 'begin' }}"
      run_once: true
      delegate_to: localhost
      register: _clues_begun

    - name: Hand the plan's path to the next plays
      ansible.builtin.set_fact:
        _clues_work: "{{ _clues_begun.work | default('') }}"
      run_once: true
      delegate_to: localhost

- name: Act
  ansible.builtin.import_playbook: _act.yml

- name: Finish
  hosts: clues_nodes
  gather_facts: false
  tags: [always]
  strategy: ansible.builtin.linear
  run_once: true
  tasks:
    - name: Open the nodes that are up, and let go of the lease
      clues.energy.engine:
        step: finish
        work: "{{ _clues_work }}"
      when: _clues_work | length > 0
      delegate_to: localhost
      register: _clues_finished

    - name: Release the workstations whose window has ended, or empty a node
      clues.energy.engine:
        step: follow_up
        work: "{{ _clues_finished.errand }}"
      when: _clues_finished.errand is defined
      delegate_to: localhost
      register: _clues_followed

    - name: Report
      ansible.builtin.import_tasks: tasks/tell.yml
      vars:
        _clues_summary: >-
          {{ [_clues_begun, _clues_followed, _clues_finished] | selectattr('summary', 'defined')
             | map(attribute='summary') | combine(list_merge='prepend') }}
