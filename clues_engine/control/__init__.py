"""The passes: observe, decide, act."""
