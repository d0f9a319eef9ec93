---
# Load sharing over servers and desktops that no resource manager has. See docs/sharing.md.
clues_nodes:
  vars:
    clues_dry_run: true
    clues_lrms: none
    # A pass publishes the hosts here, so users need no inventory.
    clues_public_dir: /shared/clues
    clues_licences: {matlab: 4}
    clues_remote_commands: {gcc: "", matlab: "rusage[matlab=1]"}
  children:
    servers:
      hosts:
        big[1:2]:
      vars:
        clues_cluster: basement
        clues_cpu_factor: 2
        clues_resources: {gpu: 2}
    desktops:
      hosts:
        desk[01:20]:
        # It only submits.
        reception: {clues_server: false}
      vars:
        clues_cluster: office
        clues_has_owner: true
        clues_load_limits: {r1m: 3, mem: 1G}
