"""Find the changed line of the project that caused a change in generated code."""
