---
# Energy, money and CO2 against always-on. Takes report_since, report_until and report_output.

- name: Report the savings
  ansible.builtin.import_playbook: _enquire.yml
  vars:
    _clues_verb: report
