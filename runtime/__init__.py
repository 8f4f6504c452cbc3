"""Verified terms as PyTorch modules."""
