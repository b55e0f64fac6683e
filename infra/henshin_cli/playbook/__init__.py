"""Reads, checks and previews a playbook folder."""
