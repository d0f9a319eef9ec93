---
- name: Verify, by the login that the role made
  hosts: n1
  gather_facts: false
  vars:
    ansible_user: energy
  tasks:
    - name: Its sudo rule is enough to stop the node
      ansible.builtin.command:
        cmd: sudo -n /usr/local/sbin/clues-node rehearse
        stdin: '{"hostnames": ["n1"]}'
      register: rehearsed
      failed_when: "'ready to suspend' not in rehearsed.stdout"

    - name: It allows nothing else
      ansible.builtin.command: sudo -n {{ item }}
      loop:
        - /bin/sh -c id
        - /usr/local/sbin/clues-node rehearse now
        - /usr/local/bin/clues-checkpoint guard
      register: tried
      failed_when: "'a password is required' not in tried.stderr"

    - name: The programs and the rule for the card are there
      ansible.builtin.shell: |
        set -e
        sudo -n -l /usr/local/bin/clues-checkpoint session
        test -x /usr/local/bin/clues-checkpoint && test -x /usr/local/sbin/clues-frequency
        grep -F 'ATTR{address}=="{{ clues_mac }}"' /etc/udev/rules.d/90-clues-wol.rules
        grep -F 'from="10.1.0.1"' ~/.ssh/authorized_keys

- name: Verify the removal
  hosts: n1
  gather_facts: false
  tasks:
    - name: Remove it
      ansible.builtin.include_role:
        name: clues.energy.node
      vars:
        node_state: absent

    - name: Only a prolog that does nothing is left
      ansible.builtin.shell: |
        set -e
        /usr/local/sbin/clues-frequency
        test ! -s ~energy/.ssh/authorized_keys
        test ! -e /usr/local/sbin/clues-node
        test ! -e /etc/clues-node.json
        test -z "$(find /etc/sudoers.d /etc/udev/rules.d /usr/local/bin -name '*clues*')"
