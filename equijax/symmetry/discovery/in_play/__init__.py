"""Proposing maps from the moments of random play, for any environment."""
