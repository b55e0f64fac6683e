"""Stores the playbook and interprets its values."""
