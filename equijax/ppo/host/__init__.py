"""PPO for simulators that step on the host. It collects in Python, and learns with the same `Learner`."""
