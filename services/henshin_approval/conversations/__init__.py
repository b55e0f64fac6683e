"""Conversations, the unit of work: the cases of one thread with one reply address.

`projection` folds them into the view, `rows` and `entries` read them, and `actions` changes them.
"""
