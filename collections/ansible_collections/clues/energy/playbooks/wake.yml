---
# Wake the nodes of --limit, or of `-e order_nodes=`. A later pass opens them, unless `-e order_wait=true` does.
# `-e order_force=true` also switches on nodes that someone else closed. They stay closed.

- name: Wake nodes
  ansible.builtin.import_playbook: _order.yml
  vars:
    _clues_verb: wake
