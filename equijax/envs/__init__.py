"""Environments and their symmetries."""
