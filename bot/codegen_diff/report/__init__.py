"""The report: its types, its verdict and its files."""
