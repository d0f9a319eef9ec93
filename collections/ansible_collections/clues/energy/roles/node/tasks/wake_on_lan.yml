---
- name: Find ethtool
  ansible.builtin.shell: command -v ethtool  # noqa: command-instead-of-shell
  register: _node_ethtool
  check_mode: false
  changed_when: false

- name: Make udev's folder
  ansible.builtin.file:
    path: "{{ _node_wol_rule | dirname }}"
    state: directory
    mode: "0755"

# Not a .link file: only the first that matches counts, so ours would take the card's usual name away.
- name: Arm the card at each boot
  ansible.builtin.template:
    src: wol.rules.j2
    dest: "{{ _node_wol_rule }}"
    mode: "0644"
