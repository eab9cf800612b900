"""Get what each case generates on each side: from the cache, or else from a worker."""
