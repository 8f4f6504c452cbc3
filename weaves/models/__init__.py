"""Models written as terms."""
