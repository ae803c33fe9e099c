"""The Plans, Plan, Diff and New plan pages."""
