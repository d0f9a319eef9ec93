"""One connector per resource manager: read, close, open."""
