"""A real three-node JetStream cluster on loopback."""

from henshin_cli.local.programs import program
from henshin_cli.local.servers import HOST, Process, free_port


def start_cluster(folder):
    """The nodes by server name, and the value for HENSHIN_NATS_URL."""
    ports = {f"n{number}": (free_port(), free_port()) for number in (1, 2, 3)}
    routes = ",".join(f"nats://{HOST}:{route}" for _, route in ports.values())
    nodes = {}
    for name, (client, route) in ports.items():
        command = [program("nats-server"), "--name", name, "--jetstream", "--store_dir", folder / name]
        command += ["--addr", HOST, "--port", client, "--cluster_name", "henshin"]
        command += ["--cluster", f"nats://{HOST}:{route}", "--routes", routes]
        nodes[name] = Process(name, command, folder / f"{name}.log").wait_for(client)
    return nodes, ",".join(f"nats://{HOST}:{client}" for client, _ in ports.values())
