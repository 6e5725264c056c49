"""Simulators that step on the host, outside JAX."""
