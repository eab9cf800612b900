"""Base and head: their checkouts, interpreters and builds, and whether each ran its own code."""
