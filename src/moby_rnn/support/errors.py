"""The one error that users are meant to see."""


class MobyError(ValueError):
    """Bad input or settings. The message is one line that names the cause and the cure."""
