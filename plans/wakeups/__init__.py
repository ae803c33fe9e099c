"""Waking whoever waits for a change: long polls, timers and workers. Each is woken by `bus.wake(topic)`."""
