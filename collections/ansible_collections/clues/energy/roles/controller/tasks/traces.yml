---
- name: Look for the schedule and the log's rotation
  ansible.builtin.stat:
    path: "{{ item }}"
  loop:
    - /etc/logrotate.d/clues
    - /etc/cron.d/clues
    - /etc/systemd/system/clues.service
  register: _controller_traces
