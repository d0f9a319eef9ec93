---
# Carry on after a pause, a restore or too many failed boots. With --limit, after a restore of those nodes.

- name: Let nodes sleep again
  ansible.builtin.import_playbook: _enquire.yml
  vars:
    _clues_verb: resume
