"""Serves the console's pages, one module each."""
