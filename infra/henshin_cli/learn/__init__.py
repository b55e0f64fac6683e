"""`henshin learn`: from a mailbox's history to a playbook. `run.learn` shows the steps."""
