"""Sending work to the site's own batch system, as the calling user."""
