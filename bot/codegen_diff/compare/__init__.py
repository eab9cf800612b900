"""Turn two listings into a case of the report. This package touches no process, file or network."""
