"""The state changes of one kind of row each: gates, attempts, allowances, triggers and the rest."""
