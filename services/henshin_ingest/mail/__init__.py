"""Takes mail from a mailbox into the journal."""
