---
- name: Ask the engine what the node's settings need
  clues.energy.engine:
    step: fit_needs
  register: _node_needs

- name: Install packages
  ansible.builtin.package:
    name: "{{ node_packages }}"
  when: node_packages | length > 0

- name: Let the controller log in
  ansible.builtin.include_tasks: login.yml
  when: node_key != ''

- name: Check that the node can sleep and be woken
  clues.energy.engine:
    step: fit_sleep
  vars:
    ansible_pipelining: true
  when: _node_needs.stops_itself and not _node_needs.is_lent

- name: Keep Wake-on-LAN armed
  ansible.builtin.include_tasks: wake_on_lan.yml
  when: _node_needs.mac is not none

# Pipelining keeps the key off the disk.
- name: Install clues-checkpoint
  clues.energy.engine:
    step: fit_checkpoints
  vars:
    ansible_pipelining: true
  when: _node_needs.is_lent or _node_needs.keeps_images

- name: Check that the guard would work, and that the workstation can sleep
  clues.energy.engine:
    step: fit_sleep
  when: _node_needs.is_lent and not ansible_check_mode

- name: Check CRIU
  when: _node_needs.keeps_images
  block:
    - name: Ask CRIU about this kernel
      ansible.builtin.command:
        argv: ["{{ _node_needs.criu }}", check]
      register: _node_criu
      check_mode: false
      changed_when: false
      failed_when: false

    - name: Say that CRIU does not work
      ansible.builtin.debug:
        msg: >-
          Only applications' own checkpoints will work here. Install CRIU 3.18 or newer, or set clues_criu:
          {{ _node_criu.stderr or _node_criu.msg }}
      when: _node_criu.rc != 0

- name: Install the frequency prolog and epilog
  clues.energy.engine:
    step: fit_frequency
  when: node_prolog == 'always' or _node_needs.has_frequencies

# Last: this run may have come in by a wider rule, which ours replaces.
- name: Give the account its sudo rule
  ansible.builtin.include_tasks: sudo.yml
  when: node_key != ''
