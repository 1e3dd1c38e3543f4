"""What toolsync knows of each type of tool: the `ToolType` protocol, and the types that belong to no one platform."""
