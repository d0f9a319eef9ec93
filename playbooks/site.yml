---
# ansible-playbook -i INVENTORY playbooks/site.yml [--check] [--tags controller|nodes] [-e site_state=absent]
- name: Set the site up
  ansible.builtin.import_playbook: clues.energy.site
