"""The one error that checkpoints raise."""


class CheckpointError(Exception):
    """Its text is one line for a user or an administrator."""
