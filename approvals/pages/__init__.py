"""The pages on which people review, decide and steer."""
