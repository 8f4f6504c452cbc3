"""Patterns, alignment and function style: notation that expands into the core."""
