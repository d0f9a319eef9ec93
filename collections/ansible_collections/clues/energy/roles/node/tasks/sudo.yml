---
- name: Fix what the account may have root do
  clues.energy.engine:
    step: fit_grant
    account: "{{ node_user }}"

- name: Let the account start those programs
  ansible.builtin.template:
    src: sudoers.j2
    dest: /etc/sudoers.d/clues-node
    mode: "0440"
    validate: visudo -cf %s
  when: _node_needs_root

- name: Take the rule away where it is not needed
  ansible.builtin.file:
    path: /etc/sudoers.d/clues-node
    state: absent
  when: not _node_needs_root
