---
# One pass: put idle nodes to sleep, and wake those that jobs need. Honours --check and --limit.

- name: Refuse an inventory with nothing to manage
  hosts: localhost
  gather_facts: false
  tags: [always]
  tasks:
    - name: Look for the managed group
      ansible.builtin.fail:
        msg: The inventory has no hosts in the group clues_nodes. Is it named with -i, and could Ansible parse it?
      when: not groups.get('clues_nodes')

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
      register: _clues_begun

    - name: Hand the plan's path to the next plays
      ansible.builtin.set_fact:
        _clues_work: "{{ _clues_begun.work | default('') }}"
      run_once: true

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
      register: _clues_finished

    - name: Release the workstations whose window has ended, or empty a node
      clues.energy.engine:
        step: follow_up
        work: "{{ _clues_finished.errand }}"
      when: _clues_finished.errand is defined
      register: _clues_followed

    - name: Report
      ansible.builtin.debug:
        msg: "{{ _clues_lines or 'nothing to do' }}"
      vars:
        _clues_lines: >-
          {{ _clues_finished.lines | default([]) + _clues_followed.lines | default([]) + _clues_begun.lines }}

    - name: Fail if the pass did
      ansible.builtin.fail:
        msg: "{{ _clues_errors | join('; ') }}"
      vars:
        _clues_errors: "{{ _clues_finished.errors | default([]) + _clues_followed.errors | default([]) }}"
      when: _clues_errors | length > 0
