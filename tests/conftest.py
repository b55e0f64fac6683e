import os
from dataclasses import replace

import pytest
from hypothesis import settings

from henshin_cli.local import servers
from henshin_runtime.clock import Clock, using_clock
from tests.support.dovecot import Authority, Dovecot
from tests.support.harness import Box, Henshin
from tests.support.standins.oauth import OAuthServer

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def nats_url(tmp_path_factory):
    port = servers.free_port()
    server = servers.nats(tmp_path_factory.mktemp("nats"), port)
    yield f"nats://127.0.0.1:{port}"
    server.stop()


def _mailpit(tmp_path_factory, name):
    box = Box(servers.free_port(), servers.free_port())
    server = servers.mailpit(
        tmp_path_factory.mktemp(name), name, box.smtp_port, box.http_port, "--enable-chaos"
    )
    yield box
    server.stop()


@pytest.fixture(scope="session")
def _outbox(tmp_path_factory):
    yield from _mailpit(tmp_path_factory, "outbox")


@pytest.fixture(scope="session")
def _inbox(tmp_path_factory):
    yield from _mailpit(tmp_path_factory, "inbox")


@pytest.fixture
def outbox(_outbox):
    return _outbox.emptied()


@pytest.fixture
def inbox(_inbox):
    return _inbox.emptied()


@pytest.fixture
async def henshin(tmp_path, nats_url, outbox):
    """Not started: change `env` or the playbook, then `await henshin.start()`."""
    system = Henshin(tmp_path, nats_url, outbox, prefix=f"t{os.urandom(4).hex()}")
    yield system
    await system.close()


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture(scope="module")
def provider():
    """The OAuth service that Dovecot trusts."""
    with OAuthServer() as server:
        yield server


@pytest.fixture(scope="module")
def dovecot(authority, provider):
    with Dovecot(authority, provider) as server:
        yield server


@pytest.fixture
def account(dovecot, henshin, authority):
    """An empty mailbox on Dovecot, whose certificate `henshin` trusts."""
    henshin.env["HENSHIN_MAIL_CA_FILE"] = authority.file
    return dovecot.account()


@pytest.fixture
def use_timings():
    """Changes the timings for code that the test calls itself, outside a service."""
    clock = Clock()
    with using_clock(clock):
        yield lambda **seconds: setattr(clock, "timings", replace(clock.timings, **seconds))
