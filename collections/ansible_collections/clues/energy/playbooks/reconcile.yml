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
        step: begin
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

    - name: Report
      ansible.builtin.debug:
        msg: "{{ (_clues_finished.lines | default([]) + _clues_begun.lines) or 'nothing to do' }}"

    - name: Fail if the pass did
      ansible.builtin.fail:
        msg: "{{ _clues_finished.errors | join('; ') }}"
      when: _clues_finished.errors | default([]) | length > 0
