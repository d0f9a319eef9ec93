---
- name: Refuse what is not one public key
  ansible.builtin.assert:
    that: node_key | trim is match('(ssh|ecdsa|sk)-\\S+ [A-Za-z0-9+/=]+( [^\\n]*)?$')
    fail_msg: node_key must be one public SSH key, such as the line in id_ed25519.pub.
    quiet: true

- name: Look for the account
  ansible.builtin.getent:
    database: passwd
    key: "{{ node_user }}"
    fail_key: false

- name: Make the account
  ansible.builtin.user:
    name: "{{ node_user }}"
    comment: CLUES
    system: true
    home: /var/lib/{{ node_user }}
    shell: /bin/sh
    password: "*"  # Matches no password. With the usual "!", sshd may refuse keys too.
  when: not ansible_facts.getent_passwd[node_user]

# As the account: root would follow a link that the account had put in its own folder.
- name: Accept the controller's key
  vars:
    _node_from: ',from="{{ node_key_from | join(",") }}"'
    _node_line: "restrict,pty{{ _node_from if node_key_from else '' }} {{ node_key.split()[:2] | join(' ') }} clues-controller"
  block:
    - name: Look for the key
      ansible.builtin.command:
        argv: [runuser, -u, "{{ node_user }}", --, sh, -c, 'grep " clues-controller$" ~/.ssh/authorized_keys']
        expand_argument_vars: false
      register: _node_keys
      check_mode: false
      changed_when: false
      failed_when: false

    - name: Write the key
      ansible.builtin.command:
        argv: [runuser, -u, "{{ node_user }}", --, sh, -ec, "{{ _node_script }}", sh, "{{ _node_line }}"]
        expand_argument_vars: false
      vars:
        _node_script: |
          umask 077
          mkdir -p ~/.ssh
          cd ~/.ssh
          touch authorized_keys
          sed -i -e '/ clues-controller$/d' -e '$a\' authorized_keys
          printf '%s\n' "$1" >>authorized_keys
      when: _node_keys.stdout_lines | default([]) != [_node_line]
      changed_when: true
