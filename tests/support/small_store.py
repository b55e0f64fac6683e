"""A nats-server whose store has a limit, and a way to fill it."""

from contextlib import suppress
from itertools import count

from henshin_cli.local import servers
from henshin_cli.local.programs import program
from henshin_runtime.bus.files import CHUNK
from henshin_runtime.bus.jetstream import StoreFull
from tests.support.cluster import ACCOUNT

FILLER = "filler"


def small_nats(folder, port, megabytes, *, quota=False):
    """With `quota` the limit is the account's, and not the server's."""
    config = folder / "small.conf"
    store = f'store_dir: "{folder / "nats"}"' + ("" if quota else f", max_file_store: {megabytes}MB")
    account = ACCOUNT % megabytes if quota else ""
    config.write_text(f"listen: 127.0.0.1:{port}\njetstream {{ {store} }}\n{account}")
    command = [program("nats-server"), "--config", config]
    return servers.Process("nats-server", command, folder / "logs/nats.log").wait_for(port)


async def fill(bus, until=1.0):
    """Up to a share of the limit. `bus.files.delete(FILLER)` makes room again."""
    with suppress(StoreFull):
        for number in count(int.from_bytes(bus.client.new_inbox().encode()[-4:])):
            usage = await bus.room.usage()
            if until < 1 and usage.used > until * usage.limit:
                return
            await bus.files.put(FILLER, str(number).encode().ljust(CHUNK - 1))
