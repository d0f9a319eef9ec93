---
# Ansible renders a host's login even for these tasks, and a node's may be broken.
- name: Say what came of it
  ansible.builtin.debug:
    msg: "{{ _clues_summary.lines or ('it failed' if _clues_summary.errors else 'nothing to do') }}"
  delegate_to: localhost

# AWX hands artifacts to a workflow's next job as variables, where a name that began with clues_ would be refused.
- name: Keep the summary with the job
  ansible.builtin.set_stats:
    data:
      clues: "{{ _clues_summary }}"
    aggregate: false
  delegate_to: localhost

- name: Fail with the cause
  ansible.builtin.fail:
    msg: "{{ _clues_summary.errors | join('; ') }}"
  delegate_to: localhost
  when: _clues_summary.errors | length > 0
