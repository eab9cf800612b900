"""All that touches the private interfaces of Dynamo and Inductor."""
