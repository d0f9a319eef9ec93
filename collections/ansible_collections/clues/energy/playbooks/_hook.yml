---
# A hook that is a task file. It has a run of its own, so that nothing in the file can end or hold up the pass.

- name: Run a hook's tasks
  hosts: "{{ _clues_calls | default(['!all']) | list }}"
  gather_facts: false
  strategy: ansible.builtin.free
  vars:
    clues_hook: "{{ _clues_calls[inventory_hostname] }}"
  tasks:
    - name: Run the site's tasks
      ansible.builtin.include_tasks: "{{ _clues_file }}"

    - name: Say that they are done
      ansible.builtin.set_fact:
        _clues_hook_is_done: true
