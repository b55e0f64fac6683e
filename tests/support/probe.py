"""A service whose one handler is a test's."""

from contextlib import nullcontext

from faststream.nats import NatsRouter

from henshin_cli.local.servers import free_port
from henshin_contracts import Mail, Received
from henshin_runtime.app.factory import application
from henshin_runtime.app.service import Service, Stores
from henshin_runtime.telemetry.tracing import event_envelope
from henshin_runtime.timers.store import TimerStore
from tests.support.harness import eventually


def application_with(henshin, handler=None, *, replica=False, **options):
    port = free_port() if replica else henshin.ports["notifier"]
    environment = henshin.env | {"HENSHIN_HTTP_PORT": str(port)}
    service, router = Service("notifier", environment, Stores(), henshin.clock), NatsRouter()
    if handler:
        router.subscriber(**service.reads(Received, **options))(handler)
    return application(service, router, lifespan=nullcontext)


async def probe(henshin, handler, **options):
    await henshin.setup()
    return await henshin.run(application_with(henshin, handler, **options))


async def receive(henshin, case):
    return await henshin.bus.journal.append(Received(**event_envelope(case), trigger=Mail(kind="list")))


async def timers_are(henshin, service, count):
    """Waits until the service has so many timers."""

    async def stored():
        info = await TimerStore(henshin.bus, service).stream.api("STREAM.INFO")
        return info["state"]["messages"] == count

    await eventually(stored)
