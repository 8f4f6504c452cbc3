"""Running a user's Python file or module, to find what is in it."""

from __future__ import annotations

import importlib
import linecache
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from weaves.spec.errors import BadInput, WeavesError
from weaves.spec.origins import Origin

_OURS = ("weaves", "importlib", "contextlib")


@dataclass(frozen=True)
class Root:
    """A folder that modules are imported from. They are in `sys.modules` only while it is entered.

    Otherwise the next target's `import layers` would get this one's. What is found neither here
    nor among installed packages is looked for in the `project`'s folder.
    """

    path: Path
    project: Path
    modules: dict[str, ModuleType] = field(default_factory=dict, compare=False)

    @contextmanager
    def entered(self) -> Iterator[None]:
        search_path, arguments, directory = list(sys.path), sys.argv, os.getcwd()
        loaded = set(sys.modules)
        sys.modules.update({name: x for name, x in self.modules.items() if name not in loaded})
        sys.path[:] = [str(self.path), *search_path, str(self.project)]
        sys.argv = arguments[:1]
        try:
            with _printing_to_stderr():
                yield
        finally:
            new = sys.modules.keys() - loaded
            folders = [path for path in (self.path, self.project) if not _is_installed(str(path))]
            own = {top for top in new if "." not in top and any(_lies_in(f, top) for f in folders)}
            for name in new:
                if name.partition(".")[0] in own:
                    self.modules[name] = sys.modules.pop(name)
            sys.path[:], sys.argv = search_path, arguments
            os.chdir(directory)


class Loader:
    """Runs each of the user's modules once, however many targets import it."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._roots: dict[Path, Root] = {}

    def file(self, path: Path) -> tuple[ModuleType, Root]:
        """Import `path`: within its package if it has one, and with its neighbours importable."""
        path = Path(os.path.abspath(path))
        top = path.parent
        while (top / "__init__.py").is_file() and top.name.isidentifier():
            top = top.parent
        name = ".".join(path.relative_to(top).with_suffix("").parts).removesuffix(".__init__")
        with self._importing(str(Origin(str(path))), top) as root:
            if top != path.parent and "." not in path.stem and _is_found_in(top, name):
                return importlib.import_module(name), root
            if getattr(sys.modules.get(name), "__file__", None) == str(path):
                return sys.modules[name], root
            module = ModuleType("_target" if name in sys.modules else name)
            module.__file__ = str(path)
            sys.modules[module.__name__] = module
            try:
                exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
            except BaseException:
                sys.modules.pop(module.__name__, None)
                raise
            return module, root

    def module(self, name: str, folder: Path) -> tuple[ModuleType, Root]:
        with self._importing(name, folder) as root:
            return importlib.import_module(name), root

    @contextmanager
    def _importing(self, label: str, folder: Path) -> Iterator[Root]:
        root = self._roots.setdefault(folder, Root(folder, self._project))
        importlib.invalidate_caches()
        try:
            with root.entered():
                sys.argv = [label]
                yield root
        except (Exception, SystemExit) as error:
            raise BadInput(_failure(label, error)) from error


def _is_found_in(root: Path, name: str) -> bool:
    """Whether the top package of `name` is the one in `root`, and not a namesake loaded before."""
    top = name.partition(".")[0]
    return top not in sys.modules or _lies_in(root, top)


def _lies_in(root: Path, top: str) -> bool:
    module = sys.modules.get(top)
    places = [*getattr(module, "__path__", ()), getattr(module, "__file__", None)]
    return any(place and Path(place).parent == root for place in places)


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Keep stdout for the report, whether Python, C or a child process prints."""
    stdout = sys.stdout
    stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def _is_installed(file: str) -> bool:
    libraries = (sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))
    return file.startswith("<") or any(Path(file).is_relative_to(path) for path in libraries)


def _failure(label: str, error: BaseException) -> str:
    """The cause, at the innermost line that is the user's own."""
    lines = [
        Origin(frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _OURS
        and not frame.f_code.co_filename.startswith("<")
    ]
    own = [origin for origin in lines if not _is_installed(origin.file)] or lines
    origin = own[-1] if own else None
    if isinstance(error, SyntaxError):
        cause = f"{type(error).__name__}: {error.msg}"
        if error.filename and error.lineno and os.path.isfile(error.filename):
            origin = Origin(error.filename, error.lineno)
    elif isinstance(error, SystemExit):
        cause = f'it exits with {error.code!r}; put that under `if __name__ == "__main__":`'
    elif isinstance(error, WeavesError):
        cause = str(error)
    else:
        cause = f"{type(error).__name__}: {error}".removesuffix(": ")
    message = f"cannot load {label}: {cause}"
    if origin is None:
        return message
    source = linecache.getline(origin.file, origin.line).strip()[:200]
    return f"{message}\n  --> {origin}" + (f"\n  {origin.line} | {source}" if source else "")
