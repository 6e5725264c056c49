"""The symmetries of environments: those that we know, symmetry files, and the checker."""
