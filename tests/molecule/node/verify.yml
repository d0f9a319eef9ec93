---
- name: Verify, by the login that the role made
  hosts: n1
  gather_facts: false
  vars:
    ansible_user: energy
  tasks:
    - name: Its sudo rule is enough to stop the node
      clues.energy.node_sleep:
        method: suspend
        wake: wol
        mac: "{{ clues_mac }}"
      check_mode: true
      become: true

    - name: The programs and the rule for the card are there
      ansible.builtin.shell: |
        set -e
        sudo -n -l /usr/local/bin/clues-checkpoint session
        test -x /usr/local/bin/clues-checkpoint && test -x /usr/local/sbin/clues-frequency
        grep -F 'ATTR{address}=="{{ clues_mac }}"' /etc/udev/rules.d/90-clues-wol.rules
        grep -F 'from="10.1.0.1"' ~/.ssh/authorized_keys
        ! sudo -n id

    - name: Remove it, by that login
      ansible.builtin.include_role:
        name: clues.energy.node
        apply:
          become: true
      vars:
        node_state: absent

- name: Verify the removal
  hosts: n1
  gather_facts: false
  tasks:
    - name: Only a prolog that does nothing is left
      ansible.builtin.shell: |
        set -e
        /usr/local/sbin/clues-frequency
        test ! -s ~energy/.ssh/authorized_keys
        test -z "$(find /etc/sudoers.d /etc/udev/rules.d /usr/local/bin -name '*clues*')"
