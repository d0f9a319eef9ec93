---
- name: Verify
  hosts: n1
  gather_facts: false
  tasks:
    - name: The guard is installed and spared, and was not started
      ansible.builtin.shell: |
        set -e
        test -x /usr/local/bin/clues-checkpoint
        grep -x 'KillExcludeUsers=root energy' /etc/systemd/logind.conf.d/clues.conf
        sudo -l -U energy /usr/local/bin/clues-checkpoint "guard"
        ! pgrep -f 'clues-checkpoint [g]uard'

    - name: Remove it
      ansible.builtin.include_role:
        name: clues.energy.workstation
      vars:
        workstation_state: absent

    - name: Nothing is left
      ansible.builtin.shell: test -z "$(find /etc/sudoers.d /etc/systemd /usr/local/bin -name '*clues*')"
