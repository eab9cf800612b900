"""Present a case to a backend in the worker: its program, how to call that, and where its inputs and lines are."""
