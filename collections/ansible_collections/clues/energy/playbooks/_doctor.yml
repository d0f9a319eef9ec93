---
# What `clues doctor` tries. Nothing is changed. _clues_work is the path of the list of hosts.
# Each login is a new one: a shared connection to a host that has since gone off would hang, and proves no key.

- name: Try the BMCs
  hosts: clues_nodes
  gather_facts: false
  tags: [always]
  strategy: ansible.builtin.linear
  run_once: true
  tasks:
    - name: Read each node's power
      clues.energy.engine:
        step: try_power
        work: "{{ _clues_work }}"
      delegate_to: localhost
      vars:
        ansible_connection: local
        ansible_become: false
        ansible_pipelining: true
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      register: _clues_left

    - name: Gather the hosts that need a login
      ansible.builtin.add_host:
        name: "{{ item.host }}"
        groups: "_clues_to_{{ item.errand }}"
      loop: "{{ _clues_left.logins }}"
      changed_when: false

- name: Try logging in
  hosts: "{{ groups.get('_clues_to_check', '!all') }}"
  gather_facts: false
  tags: [always]
  vars:
    ansible_control_path: none
    ansible_pipelining: true
  tasks:
    - name: Log in
      clues.energy.engine:
        step: try_login
        work: "{{ _clues_work }}"

- name: Try the nodes that stop from the inside
  hosts: "{{ groups.get('_clues_to_stop', '!all') }}"
  gather_facts: false
  tags: [always]
  become: true
  vars:
    ansible_control_path: none
    ansible_pipelining: true
  tasks:
    - name: Ask each node whether it can sleep and be woken
      clues.energy.engine:
        step: try_sleep
        work: "{{ _clues_work }}"
      check_mode: true
