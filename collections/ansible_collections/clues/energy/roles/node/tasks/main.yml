---
- name: Prepare the node, or remove what is ours
  ansible.builtin.include_tasks: "{{ node_state }}.yml"
