---
# ansible-playbook -i INVENTORY playbooks/resume.yml [--check]
- name: Let nodes sleep again
  ansible.builtin.import_playbook: clues.energy.resume
