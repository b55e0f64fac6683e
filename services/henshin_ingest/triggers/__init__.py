"""Opens the cases that an event starts: a webhook call, a database change or a schedule's tick."""
