"""Where work runs: requirement strings, and the hosts that meet them."""
