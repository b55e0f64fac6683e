"""Gives a decider its lookups, knowledge and memory."""
