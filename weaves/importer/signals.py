"""What ends a run of the user's code early. Their `except Exception` must not catch these."""

from __future__ import annotations


class Raises(BaseException):
    """PyTorch raises here, at all the sizes that reach this point."""

    def __init__(self, message: str, rule: str = "W-TORCH") -> None:
        super().__init__(message)
        self.rule = rule


class Unsupported(BaseException):
    """The code cannot be followed past this point, for the reason given."""


class Restart(BaseException):
    """The run must begin again, now that a module's builtins have been made to take sizes."""
