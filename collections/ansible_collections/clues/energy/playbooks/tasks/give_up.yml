---
# For a rescue. A play whose hosts have all failed would end the playbook, with the lease held and no summary.
- name: Leave the cause for the end of the pass
  clues.energy.engine:
    step: give_up
    work: "{{ _clues_work }}"
  delegate_to: localhost
  when: ansible_failed_result is defined
