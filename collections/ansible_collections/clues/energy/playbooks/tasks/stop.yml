---
- name: Ask each node whether it can sleep and be woken
  clues.energy.engine:
    step: rehearse
    work: "{{ _clues_work }}"
  check_mode: true

- name: Close them, and look again
  clues.energy.engine:
    step: close
    work: "{{ _clues_work }}"
  run_once: true

- name: Stop those that are still empty
  clues.energy.engine:
    step: stop
    work: "{{ _clues_work }}"
