"""What `torchgen` and `executorch` share: both turn operator YAML into C++ files."""
