"""Serves what ingest's HTTP routes share."""
