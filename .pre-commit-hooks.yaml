# Checking imports your code, so the hook runs the `weaves` of your own environment.
- id: weaves
  name: weaves
  description: Prove PyTorch code well formed for all sizes
  entry: weaves check
  language: system
  files: (\.py|(^|/)pyproject\.toml)$
  pass_filenames: false
