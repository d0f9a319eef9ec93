"""From inventory variables to a validated Site."""
