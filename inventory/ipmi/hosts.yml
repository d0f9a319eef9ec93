---
# CLUES manages the hosts of clues_nodes, and no others. Their settings are in group_vars/.
clues_nodes:
  hosts:
    n[01:16]:
    # Slurm knows this one by another name.
    bigmem.example.org:
      clues_node_name: fat01
      clues_bmc_address: fat01-bmc.example.org
