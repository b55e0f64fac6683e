"""Shows proposals as Slack cards, and takes verdicts from them."""
