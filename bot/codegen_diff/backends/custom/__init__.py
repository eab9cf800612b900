"""This backend serves any other generator: the callable returns `{name: source}`."""
