"""PPO for one seed, as pure functions. It knows nothing of symmetry."""
