"""Configuring a run, training its seeds on all devices, and its run folder."""
