---
# Set a site up, or with `-e site_state=absent` remove it. The controller is the group clues_controller, or site_controller.

- name: Wake and open every node of ours, where no controller will
  ansible.builtin.import_playbook: restore.yml
  when: site_state | default('present') == 'absent' and site_controller is undefined and not groups.get('clues_controller')

# First, because on removal it wakes the nodes.
- name: Set up the controller
  hosts: "{{ site_controller | default('clues_controller') }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tags: [controller]
  roles:
    - role: clues.energy.controller
      controller_state: "{{ site_state | default('present') }}"

- name: Set up the nodes and workstations
  hosts: "{{ 'clues_nodes' if 'clues_nodes' in groups else '!all' }}"
  gather_facts: false
  become: true
  tags: [nodes]
  tasks:
    # Otherwise a removal would go on with no node woken.
    - name: Refuse a controller that is no host
      ansible.builtin.fail:
        msg: site_controller is {{ site_controller }}, which names no host of the inventory
      when: site_controller is defined and not query('ansible.builtin.inventory_hostnames', site_controller)
      become: false

    - name: Ask the engine what each is
      clues.energy.engine:
        step: fit_needs
      register: _clues_needs

    - name: Apply its role
      ansible.builtin.include_role:
        name: clues.energy.{{ 'workstation' if _clues_needs.is_lent else 'node' }}
      vars:
        node_state: "{{ site_state | default('present') }}"
        workstation_state: "{{ site_state | default('present') }}"
