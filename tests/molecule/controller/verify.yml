---
- name: Verify
  hosts: head
  gather_facts: false
  tasks:
    - name: The service and the rotation are valid
      ansible.builtin.command: "{{ item }}"
      loop:
        - systemd-analyze verify /etc/systemd/system/multi-user.target.wants/clues.service
        - "{{ lab_logrotate }} --debug /etc/logrotate.d/clues"
      register: checked
      failed_when: "checked.rc != 0 or 'clues.service' in checked.stderr or 'error' in checked.stderr"

    - name: End the dry run
      ansible.builtin.replace:
        path: /etc/clues/site.yml
        regexp: "clues_dry_run: true"
        replace: "clues_dry_run: false"

    - name: A site that has had no pass is not scheduled live
      block:
        - name: Ask for cron, with the engine from a clone
          ansible.builtin.include_role:
            name: clues.energy.controller
          vars:
            controller_schedule: cron
            controller_source: "{{ lab_clone }}"
      rescue:
        - name: Keep the cause
          ansible.builtin.set_fact:
            refusal: "{{ ansible_failed_result.msg }}"

    - name: The refusal names the remedy
      ansible.builtin.assert:
        that: "'Set clues_dry_run' in refusal"

    - name: A pass runs as the account, and a user can then ask for a node but not read the store
      ansible.builtin.shell: |
        set -e
        test ! -e /etc/cron.d/clues
        cd /etc/clues && runuser -u energy -- clues reconcile
        cd / && runuser -u alice -- clues request --nodes 1
        test -s /var/lib/clues/state.db
        ! runuser -u alice -- test -r /var/lib/clues/state.db

    - name: The sudo rule does not let scontrol write a file, or read commands
      ansible.builtin.command: runuser -u energy -- sudo -n scontrol {{ item }}
      loop: [write config, write batch_script 1, shutdown, ""]
      register: tried
      failed_when: "'a password is required' not in tried.stderr"

    - name: Cron takes the service's place, and the engine comes from git
      ansible.builtin.include_role:
        name: clues.energy.controller
      vars:
        controller_schedule: cron
        controller_source: "{{ lab_git_url }}"

    - name: One schedule is left
      ansible.builtin.shell: |
        set -e
        grep -q '^\* \* \* \* \* energy ' /etc/cron.d/clues
        grep -q vcs_info /opt/clues/lib/*/site-packages/clues_engine-*/direct_url.json
        test -z "$(find /etc/systemd/system -name clues.service)"

    - name: Remove it, twice
      ansible.builtin.include_role:
        name: clues.energy.controller
      vars:
        controller_state: absent
      loop: [1, 2]
      loop_control:
        loop_var: turn

    - name: Only the data is left
      ansible.builtin.shell: test ! -e /etc/cron.d/clues && test ! -e /etc/sudoers.d/clues-controller && test -e /etc/clues/site.yml
