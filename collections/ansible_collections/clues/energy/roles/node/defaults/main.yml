---
node_state: present
node_retired: false
node_user: clues
node_key: ""
node_key_from: []
node_packages: []
node_wol_modes: g
node_prolog: auto
