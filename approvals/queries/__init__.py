"""Reading for people: what waits for them, and what a run has done."""
