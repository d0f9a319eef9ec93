---
workstation_state: present
workstation_user: "{{ node_user | default('clues') }}"
