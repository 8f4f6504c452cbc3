"""Telling the user's code from the libraries that it calls."""

from __future__ import annotations

import dis
import linecache
import re
import sys
from functools import lru_cache
from types import FrameType, TracebackType

from weaves.spec.origins import Origin

_LIBRARIES = {"torch", "einops", "numpy", "jaxtyping", "beartype", "typeguard"}
_ALLOW = re.compile(r"#\s*weaves:\s*allow\b(?:\[([^\]]*)\])?")


@lru_cache(maxsize=4096)
def _is_library(module: str) -> bool:
    package = module.partition(".")[0]
    standard = package in sys.stdlib_module_names and _is_installed_with_python(package)
    return (
        package in _LIBRARIES or standard or module.startswith(("weaves.importer", "weaves.spec"))
    )


def _is_installed_with_python(package: str) -> bool:
    """A user's file may be called `code.py` too."""
    file = getattr(sys.modules.get(package), "__file__", None)
    return package in sys.modules and (not file or file.startswith(sys.base_prefix))


def is_users(frame: FrameType) -> bool:
    return not _is_library(str(frame.f_globals.get("__name__", "")))


def caller() -> FrameType:
    """The innermost frame outside the importer."""
    frame = sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith("weaves.importer"):
        frame = frame.f_back
    return frame


def users_line(stop: FrameType | None) -> Origin | None:
    """The innermost line of the user's that is running, within the frame `stop`."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame is not stop:
        if is_users(frame):
            return Origin(frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return None


def _entries(error: BaseException) -> list[TracebackType]:
    entries, entry = [], error.__traceback__
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def line_of(error: BaseException) -> Origin | None:
    """The innermost line of the user's that `error` passed through."""
    own = [entry for entry in _entries(error) if is_users(entry.tb_frame)]
    return Origin(own[-1].tb_frame.f_code.co_filename, own[-1].tb_lineno) if own else None


def raised_by_user(error: BaseException) -> bool:
    """Whether `error` is from the user's own `assert` or `raise`, not passing on another's."""
    entries = _entries(error)
    while entries and entries[-1].tb_frame.f_code.co_name in ("_assert", "_check", "_check_with"):
        entries.pop()
        if entries and is_users(entries[-1].tb_frame):
            return True
    if not entries or not is_users(entries[-1].tb_frame) or error.__context__:
        return False
    code = entries[-1].tb_frame.f_code.co_code
    return dis.opname[code[entries[-1].tb_lasti]] == "RAISE_VARARGS"


def allows(origin: Origin | None, rule: str) -> bool:
    """Whether the line has the comment `# weaves: allow`, or `allow[RULE, ...]` naming `rule`."""
    found = origin and _ALLOW.search(linecache.getline(origin.file, origin.line))
    return bool(found and (found[1] is None or rule in re.split(r"[,\s]+", found[1].upper())))
