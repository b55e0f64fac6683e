"""The web console: server-rendered pages on the approval service's port."""
