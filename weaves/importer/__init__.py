"""Ordinary PyTorch code as terms of the core. `docs/importer.md` explains the design."""
