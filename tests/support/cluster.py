"""A real three-node JetStream cluster on loopback."""

from contextlib import suppress

from henshin_cli.local.programs import program
from henshin_cli.local.servers import HOST, Process, free_port
from henshin_runtime.bus.jetstream import BusError

# A node that reaches its own `max_file_store` stalls the cluster, and an account's limit only refuses writes.
ACCOUNT = """
accounts { desk { jetstream { max_file: %dMB }, users: [{ user: desk, password: desk }] } }
no_auth_user: desk
"""


def start_cluster(folder, megabytes=None):
    """The nodes by server name, and the value for HENSHIN_NATS_URL. `megabytes` limits each store."""
    ports = {f"n{number}": (free_port(), free_port()) for number in (1, 2, 3)}
    routes = ",".join(f"nats://{HOST}:{route}" for _, route in ports.values())
    nodes = {}
    for name, (client, route) in ports.items():
        command = [program("nats-server"), "--name", name, "--jetstream", "--store_dir", folder / name]
        command += ["--addr", HOST, "--port", client, "--cluster_name", "henshin"]
        command += ["--cluster", f"nats://{HOST}:{route}", "--routes", routes]
        # Clients then use only the addresses that they were given, which may be a proxy's.
        command += ["--no_advertise"]
        if megabytes:
            folder.mkdir(exist_ok=True)
            (folder / "limit.conf").write_text(ACCOUNT % (3 * megabytes))
            command += ["--config", folder / "limit.conf"]
        nodes[name] = Process(name, command, folder / f"{name}.log").wait_for(client)
    return nodes, ",".join(f"nats://{HOST}:{client}" for client, _ in ports.values())


async def try_setup(henshin):
    """False while the cluster has no leader yet."""
    with suppress(BusError):
        await henshin.setup()
        return True
    return False
