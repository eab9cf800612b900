"""Treat a project's own tests as cases."""
