"""Recorded workloads, and the simulated cluster that runs them under a sleep policy."""
