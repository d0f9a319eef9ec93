"""Errors that reach the user as one message."""


class CluesError(Exception):
    """An action or a check failed."""

    exit_code = 1
    excerpt: tuple[str, ...] = ()  # lines that show the place, for below the message


class InputError(CluesError):
    """Something that the user wrote is wrong. Nothing was touched."""

    exit_code = 2


class SchedulerError(CluesError):
    """A resource manager could not be read in full, or refused a change."""
