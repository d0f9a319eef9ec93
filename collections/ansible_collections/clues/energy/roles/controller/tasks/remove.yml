---
- name: Look for what is installed
  ansible.builtin.import_tasks: traces.yml

# If a node does not come back, this fails, and the passes stay to look after the rest.
- name: Wake and open every node of ours
  ansible.builtin.command:
    argv: "{{ _controller_as_user + ['restore'] }}"
    chdir: "{{ controller_config_dir }}"
  when: _controller_traces.results | selectattr('stat.exists') | length > 0
  changed_when: true

- name: Remove the schedule
  ansible.builtin.include_tasks: unschedule.yml
  vars:
    _controller_keeps: none

- name: Remove the sudo rule, the link and the log's rotation
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: [/etc/logrotate.d/clues, /etc/sudoers.d/clues-controller, /usr/local/bin/clues]
