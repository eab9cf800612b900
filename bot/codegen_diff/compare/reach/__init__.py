"""Find the changed lines of head that no case executed or traced."""
