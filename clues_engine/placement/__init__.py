"""Where work runs: requirement strings, the hosts that meet them, and schedules for energy and for graphs."""
