"""`knoot mcp`: the commands that agents use most, as MCP tools."""
