"""Trying a policy on the calls of the recent past. It only reads: no lock is taken, and no tool is called."""
