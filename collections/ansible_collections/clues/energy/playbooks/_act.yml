---
# The acting part of a pass, for both `clues` and reconcile.yml. _clues_work is the path of the plan.
# Pipelining keeps the modules' arguments, which hold passwords, off the disk.

- name: Switch power from the controller
  hosts: clues_nodes
  gather_facts: false
  tags: [always]
  strategy: ansible.builtin.linear
  run_once: true
  vars:
    ansible_pipelining: true
  tasks:
    - name: Go on to the end of the pass, whatever fails
      block:
        - name: Wake nodes, then close and stop those that need no login
          clues.energy.engine:
            step: controller
            work: "{{ _clues_work }}"
          when: _clues_work | length > 0
          delegate_to: localhost
          vars:
            ansible_connection: local
            ansible_become: false
            ansible_python_interpreter: "{{ ansible_playbook_python }}"
          register: _clues_left

        - name: Stop here if that was all
          ansible.builtin.meta: end_play
          when: not (_clues_left.relays | default([]) or _clues_left.logins | default([]))

        - name: Send magic packets from relays
          clues.energy.engine:
            step: relay
            relay: "{{ item }}"
            work: "{{ _clues_work }}"
          delegate_to: "{{ item }}"
          loop: "{{ _clues_left.relays }}"

        # Groups, not conditions: a task that is skipped still costs a fork for every host.
        - name: Gather the nodes that need a login
          ansible.builtin.add_host:
            name: "{{ item.host }}"
            groups: "_clues_to_{{ item.errand }}"
          loop: "{{ _clues_left.logins }}"
          changed_when: false
      rescue: &give_up
        - name: Keep the cause
          ansible.builtin.import_tasks: tasks/give_up.yml

- name: Check the nodes that came up
  hosts: "{{ groups.get('_clues_to_check', '!all') }}"
  gather_facts: false
  tags: [always]
  vars:
    ansible_pipelining: true
  tasks:
    - name: Go on to the end of the pass, whatever fails
      block:
        - name: Log in and run the health check
          clues.energy.engine:
            step: check
            work: "{{ _clues_work }}"
      rescue: *give_up

- name: Lend workstations
  hosts: "{{ groups.get('_clues_to_lend', '!all') }}"
  gather_facts: false
  tags: [always]
  become: true
  vars:
    ansible_pipelining: true
  tasks:
    - name: Go on to the end of the pass, whatever fails
      block:
        - name: Run the health check, look for the owner, and start the guard
          clues.energy.engine:
            step: check
            work: "{{ _clues_work }}"
      rescue: *give_up

- name: Stop nodes from the inside
  hosts: "{{ groups.get('_clues_to_stop', '!all') }}"
  gather_facts: false
  tags: [always]
  strategy: ansible.builtin.linear
  become: true
  vars:
    ansible_pipelining: true
  tasks:
    - name: Go on to the end of the pass, whatever fails
      block:
        - name: Rehearse, close and stop
          ansible.builtin.import_tasks: tasks/stop.yml
      rescue: *give_up

- name: Tell the site what has happened
  hosts: "{{ groups.get('_clues_to_hook', '!all') }}"
  gather_facts: false
  tags: [always]
  tasks:
    - name: Go on to the end of the pass, whatever fails
      block:
        - name: Run the hooks that wait
          clues.energy.engine:
            step: hooks
            work: "{{ _clues_work }}"
      rescue: *give_up
