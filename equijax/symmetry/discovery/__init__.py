"""Finding an environment's symmetry. Candidates are only proposed here, and the checker confirms them."""
