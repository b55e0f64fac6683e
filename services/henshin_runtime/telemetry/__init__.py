"""Writes spans and logs, which hold no mail content."""
