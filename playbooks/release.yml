---
# ansible-playbook -i INVENTORY playbooks/release.yml [--check] [--limit HOSTS] [-e release_delay=2m]
- name: Give the workstations back
  ansible.builtin.import_playbook: clues.energy.release
