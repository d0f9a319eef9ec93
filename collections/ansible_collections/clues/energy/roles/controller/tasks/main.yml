---
- name: Look for systemd
  ansible.builtin.stat:
    path: /run/systemd/system
  register: _controller_systemd

- name: Set the controller up, or remove it
  ansible.builtin.include_tasks: "{{ _controller_part }}.yml"
  loop: "{{ ['engine', 'account', 'inventory', 'schedule'] if controller_state == 'present' else ['remove'] }}"
  loop_control:
    loop_var: _controller_part
