"""Reads, checks, publishes and pulls a playbook folder."""
