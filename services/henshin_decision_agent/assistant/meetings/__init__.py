"""Plans a meeting from calendars and venues."""
