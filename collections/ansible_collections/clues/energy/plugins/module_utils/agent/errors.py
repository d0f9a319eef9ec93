"""The one error that checkpoints raise."""


class CheckpointError(Exception):
    """Its text is one line for a user or an administrator."""


class StoreError(CheckpointError):
    """The store failed or is out of reach, which says nothing about an image."""
