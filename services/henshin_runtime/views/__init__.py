"""Folds the journal into disposable SQLite tables."""
