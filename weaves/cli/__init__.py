"""The `weaves` command."""

from weaves.cli.application import main

__all__ = ["main"]
