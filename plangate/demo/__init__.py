"""The demo, and what the examples share: scripted agents and people that use only the HTTP API."""
