"""Answers the team's questions. Import `supervisor` lazily: it loads the model libraries."""
