import pytest

from henshin_cli import safety
from henshin_cli.local import bus, servers
from henshin_runtime.bus.connection import operator
from henshin_runtime.errors import Misconfigured
from henshin_runtime.settings import Settings


@pytest.fixture
def local(tmp_path, monkeypatch):
    """Starts the bus as `henshin up` does, on a port that stands for the default one."""
    port, started = servers.free_port(), []
    real_read = Settings.read

    def read(environment):
        settings = real_read(environment)
        # As a default, so that it still counts as not set.
        settings.__dict__["nats_url"] = f"nats://127.0.0.1:{port}"
        return settings

    def start(**options):
        while started:
            started.pop().stop()
        started.append(bus.start(tmp_path / "data", port, **options)[0])
        return {"HENSHIN_DATA": str(tmp_path / "data"), "HENSHIN_INBOX_URL": "imaps://me:secret@127.0.0.1:1"}

    monkeypatch.setattr(Settings, "read", read)
    yield start
    started.pop().stop()


async def risks(environment):
    return {name async for name, _ in safety.risks(environment, None)}


async def test_a_real_mailbox_gets_a_password_that_commands_find(local, tmp_path, use_timings):
    local(real=False)
    environment = local(real=True)
    async with operator(Settings.read(environment)) as connected:
        assert connected.client.is_connected
    assert await risks(environment) <= (set() if bus.store_syncs(tmp_path / "data") else {"bus sync"})
    use_timings(bus_timeout=5)
    with pytest.raises(Misconfigured, match="folder of `henshin up`"):
        async with operator(Settings.read({"HENSHIN_DATA": str(tmp_path / "elsewhere")})):
            pass


async def test_an_earlier_store_stays_open_and_doctor_says_how_to_close_it(local, tmp_path):
    (tmp_path / "data/nats").mkdir(parents=True)
    (tmp_path / "data").chmod(0o755)
    environment = local(real=True) | {"HENSHIN_CONSOLE_URL": "http://desk.example.com"}
    assert await risks(environment) >= {"bus login", "data", "console"}
    (tmp_path / "data/bus-password").touch()
    assert "bus login" not in await risks(local(real=True))


async def test_doctor_cannot_vouch_for_the_syncing_of_an_outside_bus(local):
    environment = local(real=False)
    url = Settings.read(environment).nats_url
    assert "bus sync" in await risks(environment | {"HENSHIN_NATS_URL": url})
