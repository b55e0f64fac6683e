"""Timers: a handler that raises `Later` gets its event again, and the wait costs nothing."""
