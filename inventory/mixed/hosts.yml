---
clues_nodes:
  vars:
    # Decide and report, but touch nothing. Set it to false once the plans look right.
    clues_dry_run: true
    clues_ignore_queues: [scavenger]

  children:
    gpu_servers:
      hosts:
        gpu[1:4]:
      vars:
        clues_pool: gpu
        clues_idle_time: 15m
        clues_boot_timeout: 20m
        clues_power: redfish
        clues_bmc_address: "https://{{ inventory_hostname }}-bmc.example.org"
        clues_bmc_ca_path: /etc/ssl/certs/bmc-ca.pem
        clues_bmc_username: clues
        clues_bmc_password: CHANGE-ME  # ../ipmi/group_vars/clues_nodes.yml shows how to vault it
        clues_health_check: nvidia-smi -L

    # No BMCs: CLUES logs in to suspend these, and wakes them with a magic packet.
    classroom:
      hosts:
        pc1: {clues_mac: "00:00:5e:00:53:01"}
        pc2: {clues_mac: "00:00:5e:00:53:02"}
      vars:
        clues_pool: classroom
        clues_keep_awake: [Mon-Fri 08:00-18:00]
        clues_timezone: Europe/Madrid
        clues_power: wol
        clues_sleep: suspend
        # Broadcasts do not cross routers, so a host in their subnet sends the packet.
        clues_wol_relay: gateway.example.org
        clues_wol_broadcast: 192.0.2.255

    # With no off command, CLUES logs in to power these off. The commands run on the controller, with no shell.
    old_rack:
      hosts:
        old1: {outlet: 1}
        old2: {outlet: 2}
      vars:
        clues_pool: old
        clues_power: command
        clues_power_on_command: "/usr/local/bin/pdu pdu1.example.org cycle {{ outlet }}"
        clues_power_environment:
          PDU_PASSWORD: CHANGE-ME

# A relay is in the inventory, but outside clues_nodes: it never sleeps.
relays:
  hosts:
    gateway.example.org:
