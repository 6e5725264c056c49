"""Pure JAX: from a basis, coefficients and an input to an output."""
