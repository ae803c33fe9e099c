"""The runtime's public face: a module for each thing that a user does. Each opens its own transaction."""
