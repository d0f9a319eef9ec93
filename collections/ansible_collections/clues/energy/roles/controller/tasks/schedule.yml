---
- name: Check the site before it is scheduled
  when: controller_schedule != 'none' and not ansible_check_mode
  block:
    - name: Read the site as the account will
      ansible.builtin.command:
        argv: "{{ _controller_as_user + ['status', '--json'] }}"
        chdir: "{{ controller_config_dir }}"
      register: _controller_status
      changed_when: false

    - name: Refuse a new site that would switch nodes at once
      ansible.builtin.assert:
        that: controller_start_live or _controller_site.last_pass is not none or _controller_live | length == 0
        fail_msg: >-
          This site has had no pass, and {{ _controller_live[:3] | join(', ') }} would be switched at once.
          Set clues_dry_run to true in its inventory, or controller_start_live to true.
        quiet: true
      vars:
        _controller_site: "{{ _controller_status.stdout | from_json }}"
        _controller_live: "{{ _controller_site.nodes | dict2items | rejectattr('value.dry_run') | map(attribute='key') }}"

- name: Schedule by cron
  when: controller_schedule == 'cron'
  block:
    - name: Look for cron
      ansible.builtin.shell: command -v cron || command -v crond
      register: _controller_cron
      check_mode: false
      changed_when: false
      failed_when: false

    - name: Refuse an entry that nothing would run
      ansible.builtin.assert:
        that: _controller_cron.rc == 0
        fail_msg: "{{ inventory_hostname }} has no cron. Install it, or set controller_schedule to systemd."
        quiet: true

    - name: Write the cron entry
      ansible.builtin.template:
        src: cron.j2
        dest: /etc/cron.d/clues
        mode: "0644"

- name: Schedule by systemd
  when: controller_schedule == 'systemd'
  block:
    - name: Write the service
      ansible.builtin.template:
        src: clues.service.j2
        dest: /etc/systemd/system/clues.service
        mode: "0644"
      notify: Restart the service

    # By its link, which also works in an image that has not booted.
    - name: Enable it
      ansible.builtin.file:
        path: /etc/systemd/system/multi-user.target.wants/clues.service
        src: /etc/systemd/system/clues.service
        state: link
        follow: false
        force: true

    - name: Start it
      ansible.builtin.systemd_service:
        name: clues
        state: started
        daemon_reload: true
      when: _controller_systemd.stat.exists and not ansible_check_mode

- name: Remove the other schedule
  ansible.builtin.include_tasks: unschedule.yml
  vars:
    _controller_keeps: "{{ controller_schedule }}"
