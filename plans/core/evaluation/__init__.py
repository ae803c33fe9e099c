"""What the policy says of a call or a version. Start at `evaluator`."""
