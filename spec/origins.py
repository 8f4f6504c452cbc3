"""Where in the user's source a part of a term was written."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from types import FrameType


@dataclass(frozen=True, slots=True)
class Origin:
    """A file and a line. Line 0 stands for the file as a whole."""

    file: str
    line: int = 0

    def __str__(self) -> str:
        inside = os.getcwd() + os.sep
        file = self.file.removeprefix(inside)
        return f"{file}:{self.line}" if self.line else file


def here() -> Origin | None:
    """The innermost caller that is not weaves' own notation."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").startswith("weaves.spec."):
        frame = frame.f_back
    return Origin(frame.f_code.co_filename, frame.f_lineno) if frame else None
