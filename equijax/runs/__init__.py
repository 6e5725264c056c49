"""The one owner of a run folder: its files, its lock, its checkpoints and its older formats."""
