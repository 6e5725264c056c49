"""The symmetries of a MuJoCo model, found from its geometry with NumPy. Names play no part, and nothing is stepped."""
