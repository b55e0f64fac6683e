"""Finds the answers that recur in pairs of question and reply. No I/O; start at `finder.find_answers`."""
