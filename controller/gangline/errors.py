"""Errors that are shown to a person as one message, without a traceback."""


class UserError(Exception):
    """Something the user can fix. The message says what is wrong, and how to fix it."""

    exit_status = 1


class InputError(UserError):
    """A file or object is invalid. The message names it, the field and the cause."""

    exit_status = 2


class StartupError(UserError):
    """The cluster is not one that the scheduler can run against yet."""
