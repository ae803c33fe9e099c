"""Deciding in Slack. Its messages leave through `approvals.notifications`, like any others."""
