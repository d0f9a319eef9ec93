---
# Stop all sleeping, then wake and open every node that is ours, as before an uninstall.

- name: Wake and open every node of ours
  ansible.builtin.import_playbook: _order.yml
  vars:
    _clues_verb: restore
