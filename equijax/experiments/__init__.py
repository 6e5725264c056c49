"""Settings and presets, building a run from them, and the jobs that use it: train, sweep and eval."""
