"""Keeps the small shared state that is not an event, in buckets."""
