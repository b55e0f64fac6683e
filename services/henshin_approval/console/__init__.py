"""Serves the web console, as server-rendered pages on the approval service's port."""
