---
# Two cluster nodes, and an office's desktops that are lent at night. See docs/workstations.md.
clues_nodes:
  vars:
    clues_dry_run: true
    clues_delay_budget: 30s

    # Jobs are saved here, and can continue on any of these hosts. `clues checkpoint setup` hands it to them.
    clues_checkpoint_store: images@store.example.org:/srv/images
    clues_checkpoint_ssh_options: -i /root/.ssh/images
    clues_checkpoint_key: "{{ vault_checkpoint_key }}"
    # From `clues checkpoint calibrate`.
    clues_checkpoint_bandwidth: [110, 205, 280, 290]
  children:
    servers:
      hosts:
        n[1:2]:
      vars:
        clues_power: ipmi
        clues_bmc_address: "{{ inventory_hostname }}-bmc"
        clues_bmc_username: admin
        clues_bmc_password: "{{ vault_bmc_password }}"
    desktops:
      hosts:
        desk1:
          clues_mac: "52:54:00:00:01:01"
        desk2:
          clues_mac: "52:54:00:00:01:02"
          clues_link_speed: 100Mbit/s
      vars:
        clues_power: wol
        clues_sleep: suspend
        clues_timezone: Europe/Madrid
        clues_lend:
          - 19:00-07:00
          - Sat-Sun
        clues_lend_holidays: ES-VC
        clues_lend_also:
          - 2027-08-02 .. 2027-08-20
        clues_lend_except:
          - 2027-03-13 09:00-14:00
        clues_release_delay: 5m
        clues_checkpoint_interval: 2h
