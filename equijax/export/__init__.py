"""Trained networks as ordinary kernels and biases, which need no equijax."""
