"""A LangGraph agent whose refund tool is behind a gate."""
