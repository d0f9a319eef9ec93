---
- name: Restart the service
  ansible.builtin.systemd_service:
    name: clues
    state: restarted
    daemon_reload: true
  when: controller_schedule == 'systemd' and _controller_systemd.stat.exists and not ansible_check_mode
