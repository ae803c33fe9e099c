"""The process that serves: HTTP, its timers, and its connections to the database and the broker."""
