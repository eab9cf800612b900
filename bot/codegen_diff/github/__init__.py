"""Post a report to GitHub. `event` and `runner` need only the standard library: the Action's launcher uses them."""
