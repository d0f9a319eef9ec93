---
# Sleep the nodes of --limit, or of `-e order_nodes=`, if they are empty. `-e order_wait=true` waits until they are off.

- name: Sleep nodes
  ansible.builtin.import_playbook: _order.yml
  vars:
    _clues_verb: sleep
