"""Deciding which nodes sleep and wake. Pure: no I/O, clock or Ansible."""
