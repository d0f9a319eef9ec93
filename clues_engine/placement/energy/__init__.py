"""The energy-aware scheduler: which job runs first, on which class of node, and how fast."""
