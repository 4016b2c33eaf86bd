"""Recorded thinking, worded for a model to read. Only `mcp_server` imports the MCP SDK."""

from introspection.mcp_server.measurement import introspect

__all__ = ["introspect"]
