"""The Policy and People pages."""
