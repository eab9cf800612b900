"""The controller and the worker share this data. It travels as JSON, and needs only the standard library."""
