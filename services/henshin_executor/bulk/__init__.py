"""Freezes and carries out a send to several people."""
