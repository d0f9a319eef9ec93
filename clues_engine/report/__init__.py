"""Plans, states and history as text, JSON, CSV, charts and metrics."""
