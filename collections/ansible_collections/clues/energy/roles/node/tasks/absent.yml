---
- name: Refuse a node that a controller may still sleep
  clues.energy.engine:
    step: may_leave
  when: not node_retired | bool

- name: Remove clues-checkpoint
  clues.energy.checkpoint_setup:
    state: absent

- name: Look for the prolog
  ansible.builtin.stat:
    path: /usr/local/sbin/clues-frequency
  register: _node_prolog

- name: Leave a prolog that does nothing
  clues.energy.frequency_setup:
    state: absent
    sysfs_root: "{{ clues_sysfs_root | default(omit, true) }}"
  when: _node_prolog.stat.exists

- name: Stop arming Wake-on-LAN
  ansible.builtin.file:
    path: "{{ _node_wol_rule }}"
    state: absent

# In one step, and last: this run may have come in by that key and that rule.
- name: Remove the controller's key, its sudo rule and clues-node
  ansible.builtin.shell:
    cmd: |
      set -e
      keys=~{{ node_user | quote }}/.ssh/authorized_keys
      if grep -qs ' clues-controller$' "$keys"; then
        runuser -u {{ node_user | quote }} -- sed -i '/ clues-controller$/d' "$keys"
        echo "$keys"
      fi
      rm -fv /etc/sudoers.d/clues-node /etc/clues-node.json /usr/local/sbin/clues-node
  register: _node_removed
  changed_when: _node_removed.stdout != ''
