"""From a TARGET on the command line to the models that it names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from weaves.cli import usercode
from weaves.spec.errors import BadInput, suggestion
from weaves.spec.files import read_text
from weaves.spec.model import Model
from weaves.spec.serialization import loads
from weaves.spec.shorthand.term import Term

_SKIPPED_FOLDERS = {"__pycache__", "build", "dist", "node_modules", "site-packages"}
_SKIPPED_FILES = {"__main__.py", "conftest.py", "setup.py"}


@dataclass(frozen=True)
class Subject:
    """A model, under a name that would select it alone."""

    name: str
    model: Model


@dataclass(frozen=True)
class Refusal:
    """Something that a target names, and that could not be loaded."""

    name: str
    message: str


def load_all(target: str, *, weights: bool = False) -> list[Subject | Refusal]:
    """All that `target` names, and never nothing. A checkpoint's `weights` are read on request."""
    try:
        found = list(_load(target, weights))
    except BadInput as error:
        return [Refusal(target, str(error))]
    nothing = f"`{target}` has no term: none is bound to a public name at the top level of a file"
    return found or [Refusal(target, nothing)]


def load_one(target: str, *, weights: bool = False) -> Subject:
    found = load_all(target, weights=weights)
    if len(found) > 1:
        names = ", ".join(each.name for each in found[:8]) + ", ..." * (len(found) > 8)
        raise BadInput(f"`{target}` has {len(found)} terms; name one of {names}")
    if isinstance(found[0], Refusal):
        raise BadInput(found[0].message)
    return found[0]


def is_checkpoint(target: str) -> bool:
    from weaves.models.storage import CONFIG, is_hub_id

    path = Path(os.path.expanduser(target))
    if not os.path.exists(path):
        return is_hub_id(target) and path.suffix not in (".py", ".json")
    if not target or not path.is_dir():
        return False
    # A folder of source may have a config.json of its own.
    has_config = os.path.isfile(path / CONFIG)
    return any(path.glob("*.safetensors")) or (has_config and not any(path.rglob("*.py")))


def _load(target: str, weights: bool) -> Iterator[Subject | Refusal]:
    path = os.path.expanduser(target)
    source, colon, name = path.rpartition(":")
    if os.path.isfile(path):
        yield from _file(Path(path))
    elif colon and not os.path.isdir(path):
        yield Subject(target, _member(_module(source), source, name))
    else:
        yield from _named(target, weights)


def _named(target: str, weights: bool) -> Iterator[Subject | Refusal]:
    from weaves.models import library, pretrained
    from weaves.models.families import LIBRARY

    path = os.path.expanduser(target)
    if is_checkpoint(target):
        yield Subject(target, pretrained(target, weights=weights))
    elif os.path.isdir(path):
        yield from _folder(Path(path))
    elif target in LIBRARY:
        yield Subject(target, library(target))
    elif os.sep in target or target.endswith((".py", ".json")):
        raise _no_such_file(path)
    else:
        raise BadInput(
            f"`{target}` is not a file, a folder, `module:name`, a hub id such as "
            f"distilbert/distilgpt2, or a model of the library{suggestion(target, LIBRARY)}"
        )


def _no_such_file(path: str) -> BadInput:
    folder, name = os.path.split(path)
    try:
        guess = suggestion(name, os.listdir(folder or "."))
    except OSError:
        guess = ""
    return BadInput(f"there is no file or folder `{path}`{guess if guess.endswith('?') else ''}")


def _module(source: str) -> ModuleType:
    if source.endswith(".py"):
        if not os.path.isfile(source):
            raise _no_such_file(source)
        return usercode.run_file(Path(source))
    if not all(part.isidentifier() for part in source.split(".")):
        raise BadInput(f"before the colon, `{source}` must be a .py file or a module's name")
    return usercode.run_module(source)


def _as_model(value: object) -> Model | None:
    return Model(value) if isinstance(value, Term) else value if isinstance(value, Model) else None


def _models_in(module: ModuleType) -> dict[str, Model]:
    public = {name: value for name, value in vars(module).items() if not name.startswith("_")}
    return {name: model for name, value in public.items() if (model := _as_model(value))}


def _member(module: ModuleType, source: str, name: str) -> Model:
    value: object = module
    for part in name.split("."):
        if not hasattr(value, part):
            raise BadInput(f"{source} has no `{name}`{suggestion(name, _models_in(module))}")
        value = getattr(value, part)
    if model := _as_model(value):
        return model
    hint = "; bind its result to a name, or decorate it with @wv.term" if callable(value) else ""
    raise BadInput(f"`{name}` in {source} is of type {type(value).__name__}, not a term{hint}")


def _file(path: Path) -> Iterator[Subject]:
    if path.suffix.lower() == ".py":
        models = _models_in(usercode.run_file(path))
        yield from (Subject(f"{path}:{name}", model) for name, model in models.items())
    elif path.name == "config.json" or path.suffix == ".safetensors":
        raise BadInput(f"`{path}` is part of a checkpoint; give its folder, `{path.parent}`")
    elif path.suffix.lower() == ".json":
        yield Subject(str(path), Model(loads(read_text(path), str(path))))
    else:
        raise BadInput(f"`{path}` is neither a .py file nor a term's .json file")


def _folder(folder: Path) -> Iterator[Subject | Refusal]:
    def unreadable(error: OSError) -> None:
        raise BadInput(f"cannot read `{error.filename}`: {error.strerror}")

    for parent, folders, files in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if _is_source_folder(Path(parent, name)))
        for path in (Path(parent, name) for name in sorted(files)):
            try:
                if _is_source_file(path):
                    yield from _file(path)
            except BadInput as error:
                yield Refusal(str(path), str(error))


def _is_source_folder(path: Path) -> bool:
    skipped = path.name.startswith(".") or path.name in _SKIPPED_FOLDERS
    return not skipped and not os.path.exists(path / "pyvenv.cfg")


def _is_source_file(path: Path) -> bool:
    if path.name.startswith(".") or path.name in _SKIPPED_FILES or not path.is_file():
        return False
    return path.suffix.lower() == ".py" or (path.suffix.lower() == ".json" and _has_a_term(path))


def _has_a_term(path: Path) -> bool:
    """By its format field alone, so that a damaged term file is reported and not passed over."""
    try:
        return bool(re.search(r'"format"\s*:\s*"weaves"', read_text(path)))
    except BadInput:
        return False
