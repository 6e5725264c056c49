"""A robot's left-right mirror, declared by listing what its observation holds."""
