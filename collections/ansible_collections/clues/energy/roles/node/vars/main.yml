---
_node_header: Written by the role clues.energy.node, which overwrites changes.
_node_commands: >-
  {{ (['/usr/local/sbin/clues-node rehearse', '/usr/local/sbin/clues-node stop'] if _node_needs.stops_itself else [])
     + (['/usr/local/bin/clues-checkpoint guard'] if _node_needs.is_lent else [])
     + (['/usr/local/bin/clues-checkpoint session'] if _node_needs.is_lent or _node_needs.keeps_images else []) }}
_node_needs_root: "{{ _node_commands | length > 0 }}"
_node_wol_rule: /etc/udev/rules.d/90-clues-wol.rules
