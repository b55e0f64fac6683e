"""Signs and verifies verdicts and links."""
