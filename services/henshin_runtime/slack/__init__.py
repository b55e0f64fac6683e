"""Calls Slack and builds its messages."""
