"""A pydantic-ai agent whose refund tool is behind a gate."""
