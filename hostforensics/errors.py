"""The errors that a user can cause, and mend."""


class HostforensicsError(Exception):
    """Wrong usage, unreadable input or an unwritable output. The message names the cause."""


def reason(error: BaseException) -> str:
    """Return an error's cause in a few words, without the path that Python appends."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
