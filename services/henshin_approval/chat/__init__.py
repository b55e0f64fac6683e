"""Passes questions to the assistant, and acts on what a person confirms."""
