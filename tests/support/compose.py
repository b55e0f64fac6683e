"""Stands in for a Docker engine: runs a Compose service's command with exactly its environment and mounts."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys

from henshin_cli.local import servers
from henshin_cli.local.programs import program
from tests.support.harness import ROOT, Ran

DOCKERFILE = (ROOT / "infra/deploy/Dockerfile").read_text()
IMAGE_ENVIRONMENT = dict(re.findall(r"\b(H[A-Z_]+)=(\S+)", DOCKERFILE))
IMAGE_FOLDERS = re.search(r"mkdir -p ([^\\]+)", DOCKERFILE)[1].split()


def resolved(folder, **files):
    """The services as Compose itself resolves them, with these files beside docker-compose.yml."""
    folder.mkdir(exist_ok=True)
    for name, settings in {"": {}, **files}.items():
        (folder / f"{name}.env").write_text("".join(f"{key}='{value}'\n" for key, value in settings.items()))
    shutil.copy(ROOT / "docker-compose.yml", folder)
    (folder / "infra").symlink_to(ROOT / "infra")
    command = [program("docker-compose"), "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=folder, env={"PATH": os.environ["PATH"]}))[
        "services"
    ]


def start_nats(services, folder, port):
    """A real server under Compose's configuration and users."""
    places = {"NATS_LISTEN": f'"127.0.0.1:{port}"', "NATS_STORE": f'"{folder / "store"}"'}
    command = [program("nats-server"), "--config", ROOT / "infra/deploy/nats.conf"]
    environment = services["nats"]["environment"] | places
    return servers.Process("nats", command, folder / "nats.log", environment).wait_for(port)


class Containers:
    """A container's root is a folder of links to its mounts, to which its paths are mapped."""

    def __init__(self, services, folder):
        self.services, self.folder, self.port = services, folder, servers.free_port()
        self.ports = {name: servers.free_port() for name in services}
        self.processes = [start_nats(services, folder, self.port)]

    def path(self, name, inside):
        return self.folder / "roots" / name / inside.lstrip("/")

    def environment(self, name):
        service = self.services[name]
        for mount in sorted(service.get("volumes", ()), key=lambda one: one["target"]):
            source = mount["source"]
            if mount["type"] == "volume":
                # A new volume is writable only where the image has that folder.
                assert any(one.startswith(mount["target"]) for one in IMAGE_FOLDERS), mount
                (source := self.folder / "volumes" / source).mkdir(parents=True, exist_ok=True)
            (target := self.path(name, mount["target"])).parent.mkdir(parents=True, exist_ok=True)
            if not target.is_symlink():
                target.symlink_to(source)
        given = IMAGE_ENVIRONMENT | {
            key: value for key, value in service["environment"].items() if value is not None
        }
        mapped = {
            key: str(self.path(name, value)) if value.startswith("/") else value
            for key, value in given.items()
        }
        return mapped | {
            "HENSHIN_NATS_URL": given["HENSHIN_NATS_URL"].replace("nats:4222", f"127.0.0.1:{self.port}"),
            "HENSHIN_HTTP_HOST": "127.0.0.1",
            "HENSHIN_HTTP_PORT": str(self.ports[name]),
        }

    def up(self, name):
        command = [sys.executable, "-m", "henshin_cli", *self.services[name]["command"]]
        self.processes.append(
            servers.Process(name, command, self.folder / f"{name}.log", self.environment(name))
        )

    async def run(self, *arguments):
        """`docker compose run --rm setup ...`"""
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "henshin_cli", *arguments),
            env=self.environment("setup"),
            cwd=self.path("setup", self.services["setup"]["working_dir"]),
            **dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE),
        )
        out, err = await process.communicate()
        return Ran(process.returncode, out.decode(), err.decode())

    def down(self):
        for process in reversed(self.processes):
            process.stop()
