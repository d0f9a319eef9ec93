---
controller_state: present
controller_source: ""
controller_extras: [all]
controller_reinstall: false
controller_python: python3
controller_venv: /opt/clues
controller_user: clues
controller_config_dir: /etc/clues
controller_public_dir: /var/lib/clues/public
controller_slurm_sudo: true
controller_schedule: cron
controller_start_live: false
