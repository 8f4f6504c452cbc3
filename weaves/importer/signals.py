"""What ends a run of the user's code early. Their `except Exception` must not catch these."""

from __future__ import annotations

import threading


class Signal(BaseException):
    """A bare `except:` still catches one, so each is noted: a run that goes on is void."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)
        pending.signal = self


class _Pending(threading.local):
    signal: Signal | None = None


pending = _Pending()


class Raises(Signal):
    """PyTorch raises here, at all the sizes that reach this point."""

    def __init__(self, message: str, rule: str = "W-TORCH") -> None:
        super().__init__(message)
        self.rule = rule


class Unsupported(Signal):
    """The code cannot be followed past this point, for the reason given."""


class Restart(Signal):
    """The run must begin again, now that a module's builtins have been made to take sizes."""
