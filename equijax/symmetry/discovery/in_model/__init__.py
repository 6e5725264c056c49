"""From the ways in which a MuJoCo model fits onto itself to maps on an environment's observations and actions."""
