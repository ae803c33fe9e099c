"""Choosing trousers from an invented catalogue."""
