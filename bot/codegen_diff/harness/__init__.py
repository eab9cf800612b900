"""A case as a backend sees it in the worker: its program, how to call that, and where its inputs and lines are."""
