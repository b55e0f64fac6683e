"""The child process: takes one file on standard input, and writes one result."""

import json
import resource
import sys
from contextlib import suppress

from henshin_runtime.documents.limits import CPU_SECONDS, MOST_MEMORY, UNREAD_STATUS, Unread


def run(content: bytes, job: str, *arguments: str) -> bytes:
    """Runs one job. Each imports only its own libraries, since a process starts for every file."""
    if job == "draw":
        from henshin_runtime.documents.pictures import as_jpeg

        return as_jpeg(content, int(arguments[0]))
    if job == "unwrap":
        from henshin_runtime.documents.wrappers import unwrapped

        return unwrapped(content)
    from henshin_runtime.documents.formats import read

    return json.dumps(read(content, arguments[0], int(arguments[1]))._asdict()).encode()


def main() -> int:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS + 1))
    # macOS refuses this limit.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    try:
        sys.stdout.buffer.write(run(sys.stdin.buffer.read(), *sys.argv[1:]))
    except (Unread, MemoryError) as error:
        sys.stdout.write(error.cause if isinstance(error, Unread) else "expands")
        return UNREAD_STATUS
    return 0


if __name__ == "__main__":
    sys.exit(main())
