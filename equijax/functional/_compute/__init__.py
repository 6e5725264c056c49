"""How the layers are computed. Nothing here reaches a parameter or an output."""
