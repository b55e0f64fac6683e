"""Renders a decision or an answer into the exact mail that waits for a verdict."""
