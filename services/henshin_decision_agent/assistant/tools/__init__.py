"""Holds the tools that the assistant can call."""
