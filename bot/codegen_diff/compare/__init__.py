"""From two listings to a case of the report. Pure: no process, no file, no network."""
