"""Lists, finds and explains cases, from the view."""
