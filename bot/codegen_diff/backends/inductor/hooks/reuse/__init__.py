"""Reuse the code of a graph that Inductor has been given before, on either side, in any commit and any case."""
