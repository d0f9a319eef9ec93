---
argument_specs:
  main:
    short_description: Prepare a node for what its clues_ settings ask
    description:
      - Gives the controller a login, keeps Wake-on-LAN armed, checks that the node can sleep, and installs the programs
        for checkpoints and CPU frequency. It never stops the node.
      - Needs root on the node, and the engine beside C(ansible-playbook).
    options:
      node_state:
        description: V(absent) removes the keys, rules and programs. It leaves the account, and a prolog that does nothing.
        choices: [present, absent]
        default: present
      node_retired:
        description: Says that no controller manages the node any more, so that V(absent) neither wakes it nor checks.
        type: bool
        default: false
      node_user:
        description: The account with which the controller logs in. With O(node_key), it is made if need be, and gets a narrow sudo rule.
        default: clues
      node_key:
        description: The controller's public SSH key. Without it, logins and sudo rules are left as the site has them.
        default: ""
      node_key_from:
        description: The addresses from which that key is accepted. By default, any.
        type: list
        elements: str
        default: []
      node_packages:
        description: System packages to install first, such as V(ethtool) and V(criu).
        type: list
        elements: str
        default: []
      node_wol_modes:
        description: The letters of ethtool's C(wol) that are set at each boot. V(gs) also demands the SecureOn password.
        default: g
      node_prolog:
        description:
          - When to install the frequency prolog and epilog. V(auto) is where the node has C(clues_frequencies).
          - Once slurm.conf names the prolog, every node needs it, so use V(always).
        choices: [auto, always]
        default: auto
