"""Actor-critic networks, their action heads and the observation normaliser."""
