---
# A play with no hosts would succeed. `all` is for a --limit, which leaves localhost out.
- name: Refuse an inventory with nothing to manage
  hosts: localhost,all
  gather_facts: false
  tags: [always]
  strategy: ansible.builtin.linear
  run_once: true
  vars:
    _clues_managed: "{{ groups.get('clues_nodes', []) }}"
    _clues_no_nodes: The inventory has no hosts in the group clues_nodes. Is it named with -i, and could Ansible parse it?
    _clues_none_chosen: --limit chooses no host of the group clues_nodes; name a node, or leave it out
  tasks:
    # The hosts of an inventory that was parsed halfway are not in `all`. The engine names that cause.
    - name: Look for the managed group
      ansible.builtin.meta: end_play
      when: (_clues_managed | intersect(ansible_play_hosts_all) if ansible_limit is defined else _clues_managed) | length > 0

    - name: Report
      ansible.builtin.import_tasks: tasks/tell.yml
      vars:
        _clues_summary:
          lines: []
          errors: ["{{ _clues_none_chosen if _clues_managed else _clues_no_nodes }}"]
