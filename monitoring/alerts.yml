---
# Rules for Prometheus. See docs/monitoring.md.
groups:
  - name: clues
    rules:
      - alert: CluesNoSuccessfulPass
        expr: time() - clues_last_success_timestamp_seconds > 900
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No pass has succeeded for 15 minutes, so jobs may be waiting for nodes that sleep.
          remedy: Run `clues status` for the last error, and check cron.

      - alert: CluesMetricsMissing
        expr: absent(clues_store_readable) or clues_store_readable == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The metrics of CLUES are not arriving, or its store cannot be read.
          remedy: Run `clues metrics` on the controller.

      - alert: CluesJobWaitsForBoot
        expr: clues_longest_boot_wait_seconds > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job has waited over 30 minutes for nodes to boot.
          remedy: Run `clues status`, and `clues why` for the nodes that are booting or failed.

      - alert: CluesSleepingStopped
        expr: clues_mode{mode="no_sleep"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: All sleeping is stopped, by failed boots or by `clues restore`.
          remedy: Mend the cause, and run `clues resume`.

      - alert: CluesPaused
        expr: clues_mode{mode="paused"} == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: CLUES has been paused for four hours, and wakes no node.
          remedy: Run `clues resume`.

      - alert: CluesNodesQuarantined
        expr: clues_nodes_quarantined > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Nodes are in quarantine.
          remedy: Run `clues status`, mend them, and run `clues resetstate`.
