"""Judges, signs and records verdicts, from people and from policy."""
