---
# ansible-playbook -i INVENTORY playbooks/reconcile.yml [--check] [--limit HOSTS]
- name: Run one pass
  ansible.builtin.import_playbook: clues.energy.reconcile
