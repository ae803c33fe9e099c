"""Plans: their documents, their stored state, and the runtime that changes it."""
