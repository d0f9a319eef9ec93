---
# ansible-playbook -i INVENTORY playbooks/status.yml [--check] [--limit HOSTS]
- name: Show the status
  ansible.builtin.import_playbook: clues.energy.status
