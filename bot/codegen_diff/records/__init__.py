"""The data that the controller and the worker share. It travels as JSON, and needs only the standard library."""
