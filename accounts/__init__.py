"""People and agents: their roles, groups, tokens and ways to sign in."""
