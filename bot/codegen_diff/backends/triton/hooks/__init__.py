"""These modules touch Triton's private interfaces."""
