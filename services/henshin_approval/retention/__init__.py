"""Erases cases, on request and by age."""
