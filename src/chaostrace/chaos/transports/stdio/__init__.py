"""The wrapper for an MCP server on standard input and output."""
