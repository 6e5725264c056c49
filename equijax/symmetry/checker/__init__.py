"""Checking a declared symmetry against paired steps of the real environment."""
