---
# A queue of the site's own, read through the connector beside this file. See docs/managers/own.md.
clues_nodes:
  hosts:
    n[1:4]:
  vars:
    clues_dry_run: true
    clues_lrms: folders
    clues_lrms_commands:
      folders: [/usr/local/bin/folders.py, /srv/queue]
    clues_power: command
    clues_power_on_command: /usr/local/bin/pdu on {{ inventory_hostname }}
    clues_power_off_command: ssh {{ inventory_hostname }} sudo poweroff

    # A node stays awake while its backup runs. The node's name is added as an argument.
    clues_hook_pre_poweroff: /usr/local/bin/no-backup-running

    # Users may ask for nodes ahead of a job.
    clues_public_dir: /var/lib/clues/public
