"""Evolutionary and exhaustive search."""
