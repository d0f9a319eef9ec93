---
# Decide and report, but touch nothing. Set it to false once the plans look right.
clues_dry_run: true

clues_idle_time: 30m
clues_spare_nodes: 2

clues_power: ipmi
clues_bmc_address: "{{ inventory_hostname_short }}-bmc.example.org"
clues_bmc_username: clues

# A placeholder. Replace this line with what the following prints, once you have typed the password and Ctrl-D twice:
#     ansible-vault encrypt_string --vault-password-file ~/.vault-pass --stdin-name clues_bmc_password
# Then give clues the same --vault-password-file, or set vault_password_file in ansible.cfg.
clues_bmc_password: CHANGE-ME
