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

- name: Make its folder of keys
  ansible.builtin.file:
    path: ~{{ node_user }}/.ssh
    state: directory
    owner: "{{ node_user }}"
    mode: "0700"
    follow: false

- name: Accept the controller's key
  ansible.builtin.lineinfile:
    path: ~{{ node_user }}/.ssh/authorized_keys
    regexp: " clues-controller$"
    line: "restrict,pty{{ _node_from if node_key_from else '' }} {{ node_key.split()[:2] | join(' ') }} clues-controller"
    create: true
    owner: "{{ node_user }}"
    mode: "0600"
  vars:
    _node_from: ',from="{{ node_key_from | join(",") }}"'
