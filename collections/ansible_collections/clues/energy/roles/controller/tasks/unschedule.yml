---
- name: Remove the cron entry
  ansible.builtin.file:
    path: /etc/cron.d/clues
    state: absent
  when: _controller_keeps != 'cron'

- name: Look for the service
  ansible.builtin.stat:
    path: /etc/systemd/system/clues.service
  register: _controller_service

- name: Remove the service
  when: _controller_keeps != 'systemd' and _controller_service.stat.exists
  block:
    - name: Stop it
      ansible.builtin.systemd_service:
        name: clues
        state: stopped
      when: _controller_systemd.stat.exists

    - name: Remove its files
      ansible.builtin.file:
        path: /etc/systemd/system/{{ item }}
        state: absent
      loop: [multi-user.target.wants/clues.service, clues.service]
