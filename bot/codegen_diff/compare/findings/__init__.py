"""Say in words what happened between two listings."""
