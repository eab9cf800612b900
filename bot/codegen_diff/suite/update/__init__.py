"""`check --update`: work out the limits and counts that hold today, and write them where they belong."""
