"""Signed HTML files for an auditor: one about a plan, and one about a period."""
