"""The report: its types and its files."""
