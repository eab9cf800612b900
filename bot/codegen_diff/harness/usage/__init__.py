"""Record how much of a side's own modules a job uses, so that an edit to the rest need not run it again."""
