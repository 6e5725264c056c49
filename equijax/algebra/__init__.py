"""Groups, representations and bases, in NumPy float64 on the host."""
