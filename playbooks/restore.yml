---
# ansible-playbook -i INVENTORY playbooks/restore.yml [--check] [--limit HOSTS]
- name: Wake and open every node of ours
  ansible.builtin.import_playbook: clues.energy.restore
