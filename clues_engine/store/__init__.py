"""State, history and the lease, in SQL."""
