"""A replay on mixed classes of node, under the energy-aware scheduler or one of its baselines."""
