"""Runs the trials and makes the suggestions that the console's playbook editor asks for."""
