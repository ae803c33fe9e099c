"""Chained, signed, append-only streams of events. It knows nothing of the other apps."""
