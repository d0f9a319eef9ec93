---
# Set a site up, or with `-e site_state=absent` remove it. The controller is the group clues_controller, or site_controller.

- name: Wake and open every node of ours, where no controller will
  ansible.builtin.import_playbook: restore.yml
  vars:
    _clues_retires: true
  when:
    - site_state | default('present') == 'absent'
    - site_controller is undefined and not groups.get('clues_controller')
    - not node_retired | default(false) | bool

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

# It finds nothing to do if the controller has just been removed.
- name: Take the nodes from a controller that stays
  hosts: "{{ 'clues_nodes' if 'clues_nodes' in groups else '!all' }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  strategy: ansible.builtin.linear
  tags: [nodes]
  tasks:
    - name: Ask each controller
      ansible.builtin.include_role:
        name: clues.energy.controller
        tasks_from: retire
      run_once: true
      loop: "{{ query('ansible.builtin.inventory_hostnames', site_controller | default('clues_controller')) }}"
      loop_control:
        loop_var: _controller_host
      when: site_state | default('present') == 'absent' and not node_retired | default(false) | bool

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

    # So it would here: the nodes are woken together, by the first one's variables.
    - name: Refuse a removal that differs from node to node
      ansible.builtin.fail:
        msg: site_state or node_retired differs between nodes; give them with -e, and choose the nodes with --limit
      vars:
        _clues_first: "{{ hostvars[ansible_play_hosts_all[0]] }}"
      when:
        - site_state | default('present') == 'absent' and not node_retired | default(false) | bool
        - _clues_first.site_state | default('present') != 'absent' or _clues_first.node_retired | default(false) | bool
      any_errors_fatal: true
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
        node_retired: true
        workstation_state: "{{ site_state | default('present') }}"
