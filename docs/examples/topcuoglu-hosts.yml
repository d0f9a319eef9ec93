# Three processors, between which 1 MB takes 1 s.
clues_nodes:
  hosts:
    p[1:3]:
  vars:
    clues_lrms: none
    clues_cpus: 1
    clues_cluster_bandwidth: 1MB/s
    clues_cluster_latency: 0
