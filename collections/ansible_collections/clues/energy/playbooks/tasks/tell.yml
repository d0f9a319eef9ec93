---
- name: Say what came of it
  ansible.builtin.debug:
    msg: "{{ _clues_summary.lines or 'nothing to do' }}"

# AWX hands artifacts to a workflow's next job as variables, where a name that began with clues_ would be refused.
- name: Keep the summary with the job
  ansible.builtin.set_stats:
    data:
      clues: "{{ _clues_summary }}"
    aggregate: false

- name: Fail with the cause
  ansible.builtin.fail:
    msg: "{{ _clues_summary.errors | join('; ') }}"
  when: _clues_summary.errors | length > 0
