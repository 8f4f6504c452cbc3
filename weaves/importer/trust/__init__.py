"""Holding the checker's verdict on imported code against real PyTorch."""
