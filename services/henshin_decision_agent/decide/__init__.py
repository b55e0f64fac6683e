"""Chooses an action for a case, and adds the bounds that no model may set."""
