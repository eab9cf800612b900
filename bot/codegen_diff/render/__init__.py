"""A report for people to read: as a comment, in a terminal and as a page.

A report may come from a stranger's pull request, so any string in it may be hostile or huge, and any offset wrong.
"""
