"""Sends an approved mail, at most once."""
