"""Records what a sent mail leads to: a click, an unsubscription, or the application's confirmation."""
