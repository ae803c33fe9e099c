"""The History, Audit and Insights pages."""
