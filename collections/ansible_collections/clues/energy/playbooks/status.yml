---
# Every node's phase, and what keeps it there.

- name: Show the status
  ansible.builtin.import_playbook: _enquire.yml
  vars:
    _clues_verb: status
