"""These modules replay a recorded graph through torch's private interfaces."""
