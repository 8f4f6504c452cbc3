"""Where a checkpoint's files are: in a folder, or on the Hugging Face Hub."""

from __future__ import annotations

import os
import re
from itertools import chain
from pathlib import Path

from weaves.spec.errors import BadInput

CONFIG = "config.json"


class Unavailable(BadInput):
    """A checkpoint that is not in the cache, and that the Hub did not supply."""


class Folder:
    def __init__(self, path: Path) -> None:
        self.name, self.path = str(path), path

    def find(self, *files: str) -> Path | None:
        """The first of `files` that is there."""
        return next((self.path / file for file in files if os.path.isfile(self.path / file)), None)


class Hub:
    """A repository's files, all of one commit. Cached ones need no network."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._commit: str | None = None

    def find(self, *files: str) -> Path | None:
        """The first of `files` that is cached, or else the first that the repository has."""
        from huggingface_hub import try_to_load_from_cache

        cached = [try_to_load_from_cache(self.name, file, revision=self._commit) for file in files]
        fetched = (self._download(file) for file, known in zip(files, cached) if known is None)
        found = next((path for path in chain(cached, fetched) if isinstance(path, str)), None)
        if found is None:
            return None
        self._commit = self._commit or Path(found).parent.name
        return Path(found)

    def _download(self, file: str) -> str | None:
        from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

        try:
            # A download retries for many seconds when there is no network; this asks once.
            get_hf_file_metadata(hf_hub_url(self.name, file, revision=self._commit))
            return hf_hub_download(self.name, file, revision=self._commit)
        except errors.GatedRepoError as error:
            raise Unavailable(
                f"`{self.name}` is gated: accept its terms on the Hub, then run `hf auth login`"
            ) from error
        except errors.RepositoryNotFoundError as error:
            raise Unavailable(
                f"`{self.name}` is neither a folder here nor a model that the Hub shows you"
            ) from error
        except Exception as error:  # the hub's HTTP library, and so its errors, vary by release
            if isinstance(error, errors.EntryNotFoundError) and not isinstance(
                error, errors.LocalEntryNotFoundError
            ):
                return None
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise Unavailable(
                f"`{self.name}` is not a folder here, and its {file} is not cached and could not "
                f"be fetched from the Hub: {cause}"
            ) from error


Storage = Folder | Hub


def is_hub_id(name: str) -> bool:
    """Whether `name` has the form `owner/model`."""
    part = r"\w(?:[\w.-]{0,94}\w)?"
    return bool(re.fullmatch(f"{part}/{part}", name, re.ASCII)) and not re.search(r"--|\.\.", name)


def locate(checkpoint: str | os.PathLike[str]) -> Storage:
    """A folder if there is one of that name, and otherwise a repository on the Hub."""
    if not isinstance(checkpoint, str | os.PathLike) or not checkpoint:
        raise BadInput(f"a checkpoint is a folder or a hub id, not {checkpoint!r}")
    path = os.path.expanduser(checkpoint)
    if os.path.isdir(path):
        return Folder(Path(path))
    if os.path.exists(path):
        raise BadInput(f"`{path}` is a file; give the folder that holds {CONFIG} and the weights")
    if isinstance(checkpoint, str) and is_hub_id(checkpoint):
        return Hub(checkpoint)
    raise BadInput(f"`{path}` is neither a folder nor a hub id such as distilbert/distilgpt2")


def require(storage: Storage, file: str) -> Path:
    if path := storage.find(file):
        return path
    raise BadInput(f"`{storage.name}` has no {file}")
