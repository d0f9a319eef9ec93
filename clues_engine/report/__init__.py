"""Plans and states as text and JSON."""
