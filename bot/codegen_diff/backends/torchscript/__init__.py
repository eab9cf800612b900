"""The `jit-fuser` and `nnc` backends share this code. Both run a scriptable function, or TorchScript IR text."""
