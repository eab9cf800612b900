"""Results by what they depend on: from the store where that holds, and from a worker where it does not."""
