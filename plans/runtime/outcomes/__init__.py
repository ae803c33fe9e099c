"""What a decision, a result or a new version does to a plan."""
