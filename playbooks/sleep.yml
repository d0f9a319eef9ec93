---
# ansible-playbook -i INVENTORY playbooks/sleep.yml [--check] [--limit HOSTS] [-e order_nodes=NODES] [-e order_wait=true]
- name: Sleep nodes
  ansible.builtin.import_playbook: clues.energy.sleep
