---
# Stop all sleeping, then wake and open every node that is ours, as before an uninstall.
# With --limit, those nodes are disabled instead, and the others sleep as before.

- name: Wake and open every node of ours
  ansible.builtin.import_playbook: _order.yml
  vars:
    _clues_verb: restore
