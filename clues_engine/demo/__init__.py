"""A simulated cluster and one day on it, driven through the real planner, playbook and IPMI module."""
