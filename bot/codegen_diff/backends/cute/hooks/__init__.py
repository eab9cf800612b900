"""These modules touch the private interfaces of CuTe DSL."""
