---
- name: Run passes until the order is met, or one needs a login
  clues.energy.engine:
    step: order
    verb: "{{ _clues_verb }}"
  run_once: true
  delegate_to: localhost
  vars: &on_the_controller
    ansible_connection: local
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  register: _clues_round

- name: Act as _act.yml does, whose plays cannot be repeated
  when: _clues_round.work is defined
  vars:
    _clues_work: "{{ _clues_round.work }}"
  block:
    - name: Switch power from the controller
      clues.energy.engine:
        step: controller
        work: "{{ _clues_work }}"
      run_once: true
      delegate_to: localhost
      vars: *on_the_controller
      register: _clues_left

    - name: Send magic packets from relays
      clues.energy.engine:
        step: relay
        relay: "{{ item }}"
        work: "{{ _clues_work }}"
      run_once: true
      delegate_to: "{{ item }}"
      loop: "{{ _clues_left.relays | default([]) }}"

    - name: Check the nodes that came up, and lend workstations
      clues.energy.engine:
        step: check
        work: "{{ _clues_work }}"
      become: "{{ true if 'lend' in _clues_errands else omit }}"
      when: "'check' in _clues_errands or 'lend' in _clues_errands"

    - name: Stop nodes from the inside
      ansible.builtin.include_tasks:
        file: stop.yml
        apply:
          become: true
      when: "'stop' in _clues_errands"

    - name: Run the hooks that wait
      clues.energy.engine:
        step: hooks
        work: "{{ _clues_work }}"
      when: "'hook' in _clues_errands"

    - name: Go on with the order
      ansible.builtin.include_tasks: round.yml
