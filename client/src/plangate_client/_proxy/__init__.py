"""An MCP proxy: it passes every message on as it is, but asks Plangate about each tool call first."""
