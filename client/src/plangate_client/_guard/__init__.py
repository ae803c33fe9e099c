"""The guard: each call of a decorated function becomes a step of an open plan."""
