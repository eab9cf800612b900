"""The cases, from fixtures and from existing tests, and which of them a run takes in what order."""
