"""Worker processes, and the scheduling of their jobs."""
