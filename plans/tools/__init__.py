"""Running the tools that have a `run`."""
