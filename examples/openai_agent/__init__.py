"""An agent of the OpenAI Agents SDK, whose refund tool is behind a gate."""
