"""People's side of a gate: who may decide, deciding, editing, revoking and commenting."""
