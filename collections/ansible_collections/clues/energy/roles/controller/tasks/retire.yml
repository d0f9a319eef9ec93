---
# For site.yml, on the nodes that are about to be removed. _controller_host is a controller that may be outside --limit.
- name: Have the controller wake these nodes, and leave them alone from now on
  delegate_to: "{{ _controller_host }}"
  run_once: true
  vars:
    # A delegated task sees the node's variables.
    _controller_its: "{{ hostvars[_controller_host] }}"
    _controller_folder: "{{ _controller_its.controller_config_dir | default(controller_config_dir) }}"
    _controller_clues:
      - runuser
      - --user
      - "{{ _controller_its.controller_user | default(controller_user) }}"
      - --
      - "{{ _controller_its.controller_venv | default(controller_venv) }}/bin/clues"
  block:
    - name: Look for what is installed
      ansible.builtin.import_tasks: traces.yml

    # Disabling them anew keeps `clues resume` from ending the restore's hold.
    - name: Restore and disable them
      ansible.builtin.command:
        argv: "{{ _controller_clues + item }}"
        chdir: "{{ _controller_folder }}"
      loop:
        - [restore, "--limit={{ ansible_play_hosts_all | join(',') }}"]
        - "{{ ['disable', '--reason=removed by site.yml', '--'] + ansible_play_hosts_all }}"
      loop_control:
        label: "{{ item[0] }}"
        break_when: _controller_retired.rc | default(0) != 0
      when: _controller_traces.results | selectattr('stat.exists') | length > 0
      register: _controller_retired
      changed_when: true
      failed_when: false

    - name: Refuse to remove nodes that it still needs
      ansible.builtin.fail:
        msg: >-
          Nothing was removed, because {{ _controller_host }} could not restore and disable these nodes:
          {{ (_controller_refusal.stderr or _controller_refusal.msg) | trim('.') }} (in {{ _controller_folder }}).
          Mend that, or set node_retired if it no longer manages them. If they are to stay, run `clues enable` on them.
      vars:
        # A command that could not be started has a null rc.
        _controller_refusal: >-
          {{ _controller_retired.results | selectattr('rc', 'defined') | rejectattr('rc', 'eq', 0) | first }}
      when: _controller_refusal is defined
