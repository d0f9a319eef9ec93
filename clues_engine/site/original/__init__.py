"""Turning a configuration of the original CLUES into an inventory. Nothing in it is ever run."""
