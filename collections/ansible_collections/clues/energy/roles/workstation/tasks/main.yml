---
- name: Check the calendar
  when: workstation_state == 'present'
  block:
    - name: Ask the engine about the host
      clues.energy.engine:
        step: fit_needs
      register: _workstation_needs

    - name: Refuse a host that is never lent
      ansible.builtin.assert:
        that: _workstation_needs.is_lent
        fail_msg: "{{ inventory_hostname }} is not a workstation; clues_lend makes one."
        quiet: true

- name: Refuse a workstation that a controller may still sleep
  clues.energy.engine:
    step: may_leave
  when: workstation_state == 'absent' and not node_retired | default(false) | bool

- name: Remove logind's setting
  ansible.builtin.file:
    path: /etc/systemd/logind.conf.d/clues.conf
    state: absent
  when: workstation_state == 'absent'

- name: Prepare for the guard
  when: workstation_state == 'present'
  block:
    - name: Make logind's folder
      ansible.builtin.file:
        path: /etc/systemd/logind.conf.d
        state: directory
        mode: "0755"

    # logind reads it at its next start. Restarting it here could end the owner's session.
    - name: Keep logind from ending the guard with the login that started it
      ansible.builtin.copy:
        dest: /etc/systemd/logind.conf.d/clues.conf
        content: |
          # Written by the role clues.energy.workstation, which overwrites changes.
          [Login]
          KillExcludeUsers=root {{ workstation_user }}
        mode: "0644"

# Last, as it ends by narrowing or removing the rule by which this run may have come in.
- name: Treat it as a node
  ansible.builtin.include_role:
    name: clues.energy.node
  vars:
    node_state: "{{ workstation_state }}"
