"""`python -m weaves` is the `weaves` command."""

from weaves.cli import main

if __name__ == "__main__":
    main()
