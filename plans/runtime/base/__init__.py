"""A change in progress: its locked rows, its buffered events, and when it is retried."""
