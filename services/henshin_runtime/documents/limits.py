"""What one file may cost, and the error for a file that is not read."""

MOST_BYTES = 25 * 1024 * 1024
MOST_UNPACKED_BYTES = 100 * 1024 * 1024
MOST_MEMORY = 1024 * 1024 * 1024
MOST_PAGES = 100
MOST_PIXELS = 100_000_000
MOST_CHARACTERS = 200_000
CPU_SECONDS = 4
SECONDS = 15

# The child's exit status when its output is a cause.
UNREAD_STATUS = 3


class Unread(Exception):
    def __init__(self, cause: str) -> None:
        self.cause = cause
