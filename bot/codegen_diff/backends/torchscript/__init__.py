"""What `jit-fuser` and `nnc` share: both run a scriptable function, or TorchScript IR text."""
