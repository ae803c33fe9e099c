"""Granting an allowance, editing one that was asked for, and reading what is left of one."""
