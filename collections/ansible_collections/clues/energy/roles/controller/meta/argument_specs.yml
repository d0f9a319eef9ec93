---
argument_specs:
  main:
    short_description: Install CLUES on the machine that runs the passes
    description:
      - Installs the engine, makes its account, drafts an inventory with C(clues_dry_run) on, and schedules the passes.
      - Needs root, and Python 3.11 or newer with C(venv). Installs no system package.
    options:
      controller_state:
        description:
          - V(absent) wakes and opens every node of ours, and only then removes the schedule and the sudo rule.
          - It leaves the engine, the account, the inventory, the store and the log.
        choices: [present, absent]
        default: present
      controller_source:
        description:
          - A clone or a wheel, by its absolute path on the controller, or a URL that starts with C(git+).
          - Without it, the engine must be in O(controller_venv) already.
        default: ""
      controller_extras:
        description: The engine's optional parts, such as V(postgresql).
        type: list
        elements: str
        default: [all]
      controller_reinstall:
        description: Install again although O(controller_source) is the same, as after a new commit in a clone or branch.
        type: bool
        default: false
      controller_python:
        description: The Python that makes the virtual environment.
        default: python3
      controller_venv:
        description: The virtual environment.
        type: path
        default: /opt/clues
      controller_user:
        description: The account that runs the passes. It is made if it is missing.
        default: clues
      controller_config_dir:
        description: The folder of C(ansible.cfg) and the inventory C(site.yml). Neither is ever overwritten.
        type: path
        default: /etc/clues
      controller_public_dir:
        description: The folder through which users ask for nodes, which the draft names. Empty for none.
        default: /var/lib/clues/public
      controller_slurm_sudo:
        description: Where Slurm's commands are found, let the account run them as root. That makes it a Slurm administrator.
        type: bool
        default: true
      controller_schedule:
        description: A pass each minute from V(cron), a V(systemd) service that watches, or V(none).
        choices: [cron, systemd, none]
        default: cron
      controller_start_live:
        description: Schedule a site that has had no pass, although some of its nodes lack C(clues_dry_run).
        type: bool
        default: false
