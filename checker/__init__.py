"""Obligations on sizes, their proofs, and counterexamples."""
