"""Random play in an environment, as plain arrays of states, observations and outcomes."""
