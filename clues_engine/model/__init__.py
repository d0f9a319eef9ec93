"""Frozen data and units. Imports nothing else of ours."""
