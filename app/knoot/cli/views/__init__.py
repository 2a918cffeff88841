"""The daemon's results as the commands and the MCP tools print them, in words or as JSON."""
