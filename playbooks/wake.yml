---
# ansible-playbook -i INVENTORY playbooks/wake.yml [--check] [--limit HOSTS] [-e order_nodes=NODES] [-e order_wait=true]
- name: Wake nodes
  ansible.builtin.import_playbook: clues.energy.wake
