---
- name: Look for the account
  ansible.builtin.getent:
    database: passwd
    key: "{{ controller_user }}"
    fail_key: false

- name: Make the account
  ansible.builtin.user:
    name: "{{ controller_user }}"
    comment: CLUES
    system: true
    home: /var/lib/clues
    create_home: false
    shell: /bin/sh
    password: "*"  # Matches no password. With the usual "!", sshd may refuse keys too.
  when: not ansible_facts.getent_passwd[controller_user]

- name: Find its group
  ansible.builtin.command:
    argv: [id, --group, --name, "{{ controller_user }}"]
  register: _controller_group
  changed_when: false

# Users pass through the first on their way to the public folder. The store and the log are not readable by them.
- name: Make its folders
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    owner: "{{ controller_user }}"
    mode: "0755"
  loop: "{{ ['/var/lib/clues', '/var/log/clues', controller_public_dir] | select }}"

- name: Find Slurm's commands
  ansible.builtin.shell: command -v scontrol && command -v squeue && command -v sinfo
  register: _controller_slurm
  check_mode: false
  changed_when: false
  failed_when: false

- name: Let the account run them as CLUES does
  ansible.builtin.template:
    src: sudoers.j2
    dest: /etc/sudoers.d/clues-controller
    mode: "0440"
    validate: visudo -cf %s
  when: _controller_uses_sudo

- name: Take a sudo rule away that is not wanted
  ansible.builtin.file:
    path: /etc/sudoers.d/clues-controller
    state: absent
  when: not controller_slurm_sudo

- name: Make logrotate's folder
  ansible.builtin.file:
    path: /etc/logrotate.d
    state: directory
    mode: "0755"

- name: Rotate the log
  ansible.builtin.template:
    src: logrotate.j2
    dest: /etc/logrotate.d/clues
    mode: "0644"
