---
argument_specs:
  main:
    short_description: Prepare a desktop that is lent at night
    description:
      - Runs the role C(clues.energy.node), whose variables apply. It then has logind spare the guard, and checks that the
        guard can reach Slurm and that the machine can sleep. It starts no guard and stops nothing.
    options:
      workstation_state:
        description: V(absent) removes what both roles installed.
        choices: [present, absent]
        default: present
      workstation_user:
        description: The account with which the controller logs in. By default, C(node_user).
