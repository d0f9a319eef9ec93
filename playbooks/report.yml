---
# ansible-playbook -i INVENTORY playbooks/report.yml [--check] [-e report_since=30d] [-e report_output=FILE]
- name: Report the savings
  ansible.builtin.import_playbook: clues.energy.report
