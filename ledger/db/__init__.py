"""What every app asks of the database: transactions, locks, quick rows, and living through an outage."""
