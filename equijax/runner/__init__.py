"""Many seeds on devices and hosts: sharding, compiling, the training loop and signals."""
