"""The first release's own code runs, and is replaced one service at a time while work waits."""

import asyncio
import io
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import ExitStack, suppress

import httpx
import pytest

from henshin_cli.local import servers
from henshin_contracts.subjects import SERVICES
from tests.support.harness import ROOT, eventually, mail

RELEASE = "9d24397"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone lacks commit {RELEASE}")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return {"PYTHONPATH": os.pathsep.join(str(folder / one) for one in ("contracts", "infra", "services"))}


@pytest.mark.timeout(400)
@pytest.mark.parametrize("order", [SERVICES, SERVICES[::-1]], ids=["ingest first", "notifier first"])
async def test_each_waiting_mail_is_answered_once(henshin, release, outbox, tmp_path, order):
    shutil.rmtree(henshin.playbook)
    shutil.copytree(ROOT / "tests/format_1/playbook", henshin.playbook)
    command, old = [sys.executable, "-m", "henshin_cli"], os.environ | henshin.env | release
    senders, waiting = (f"person{number}@example.org" for number in range(99)), []

    async def ready(name):
        processes[name].check_alive()
        with suppress(httpx.TransportError):
            async with httpx.AsyncClient() as http:
                return (await http.get(f"{henshin.url(name)}/readyz")).is_success

    assert b"learn" not in subprocess.check_output([*command, "--help"], env=old)
    with ExitStack() as stopping:
        await asyncio.to_thread(subprocess.run, [*command, "setup"], env=old, check=True)
        processes = {}
        for name in SERVICES:
            port = {"HENSHIN_HTTP_PORT": str(henshin.ports[name])}
            processes[name] = servers.Process(name, [*command, "serve", name], tmp_path / name, old | port)
            stopping.callback(processes[name].stop)
        for name in SERVICES:
            await eventually(lambda name=name: ready(name), 120)
        await henshin.connect()
        waiting += [await henshin.waiting(mail(sender=next(senders))) for _ in range(2)]
        await henshin.setup()

        for name in order:
            queued = [await henshin.submit(mail(sender=next(senders))) for _ in range(2)]
            await henshin.give(waiting.pop(0))
            await asyncio.to_thread(processes[name].stop)
            await henshin.start(name)
            waiting += [await henshin.reaches(case, "awaiting_approval") for case in queued]
            await henshin.sent(mail(sender=next(senders)))

    for case in waiting:
        await henshin.give(case)
    cases = await henshin.cases()
    for case in cases:
        await henshin.reaches(case.id, "sent")
    assert sorted(one["To"] for one in outbox.messages()) == sorted(case.address for case in cases)
    assert len(cases) == 17
