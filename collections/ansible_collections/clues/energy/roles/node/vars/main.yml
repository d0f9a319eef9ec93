---
_node_header: Written by the role clues.energy.node, which overwrites changes.
_node_needs_root: "{{ _node_needs.stops_itself or _node_needs.is_lent or _node_needs.keeps_images }}"
_node_wol_rule: /etc/udev/rules.d/90-clues-wol.rules
