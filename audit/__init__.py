"""Reading the ledger across plans: search and insights. And purging a plan, which touches every app."""
