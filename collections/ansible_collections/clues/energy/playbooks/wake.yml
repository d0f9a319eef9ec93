---
# Wake the nodes of --limit, or of `-e order_nodes=`. A later pass opens them, unless `-e order_wait=true` does.

- name: Wake nodes
  ansible.builtin.import_playbook: _order.yml
  vars:
    _clues_verb: wake
