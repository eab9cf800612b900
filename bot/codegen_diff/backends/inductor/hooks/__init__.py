"""This package holds all that touches the private interfaces of Dynamo and Inductor."""
