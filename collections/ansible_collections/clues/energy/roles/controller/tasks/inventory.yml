---
# The group is inherited, so that files which root adds later can be closed to everyone else.
- name: Make the folder of the settings
  ansible.builtin.file:
    path: "{{ controller_config_dir }}"
    state: directory
    group: "{{ _controller_group.stdout | default(omit, true) }}"
    mode: "2750"

- name: Tell Ansible where the inventory is
  ansible.builtin.copy:
    dest: "{{ controller_config_dir }}/ansible.cfg"
    content: |
      [defaults]
      inventory = site.yml
    mode: "0644"
    force: false

- name: Look for an inventory
  ansible.builtin.stat:
    path: "{{ controller_config_dir }}/site.yml"
  register: _controller_inventory

- name: Draft one, with clues_dry_run on
  when: not _controller_inventory.stat.exists and not ansible_check_mode
  block:
    - name: Ask the resource manager for its nodes
      ansible.builtin.command:
        argv: ["{{ _controller_program }}", init]
      environment:
        XDG_STATE_HOME: /var/lib
      register: _controller_draft
      changed_when: false

    - name: Write the draft
      ansible.builtin.template:
        src: site.yml.j2
        dest: "{{ controller_config_dir }}/site.yml"
        group: "{{ _controller_group.stdout }}"
        mode: "0640"
