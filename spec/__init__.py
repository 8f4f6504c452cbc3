"""What a term is. `specification.md`, beside this file, is normative."""
