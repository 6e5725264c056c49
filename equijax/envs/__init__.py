"""Environments: what training needs of one, an adapter for each simulator, and our grid world."""
