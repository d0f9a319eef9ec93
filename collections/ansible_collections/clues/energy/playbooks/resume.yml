---
# Carry on after a pause, a restore or too many failed boots.

- name: Let nodes sleep again
  ansible.builtin.import_playbook: _enquire.yml
  vars:
    _clues_verb: resume
