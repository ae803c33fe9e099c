"""Waking whoever waits for a change: long polls, workers and timers."""
