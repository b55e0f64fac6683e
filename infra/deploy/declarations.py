"""Builds the five applications with every optional part on, so that their declarations can be read."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from henshin_cli.bootstrap import create_app
from henshin_contracts.subjects import SERVICES, ServiceName
from henshin_runtime.app.service import Stores
from henshin_runtime.signing.verdicts import create_keys

# Nothing is started, so nothing connects.
EVERYTHING_ON = {
    "HENSHIN_SMTP_URL": "smtp://127.0.0.1:1",
    "HENSHIN_SENT_URL": "imaps://user:secret@127.0.0.1:1",
    "HENSHIN_NOTIFY_URL": "http://127.0.0.1:1",
    "HENSHIN_SLACK_CHANNEL": "C0",
    "SLACK_BOT_TOKEN": "xoxb-0",
    "SLACK_APP_TOKEN": "xapp-0",
}


class Endpoint(NamedTuple):
    title: str
    subject: str
    """With `{case}` and `{slot}` for an event."""
    durable: str | None = None


class Declarations(NamedTuple):
    subscribers: list[Endpoint]
    publishers: list[Endpoint]
    stores: Stores


def declarations() -> dict[ServiceName, Declarations]:
    with TemporaryDirectory() as data:
        create_keys(Path(data))
        return {
            name: _declared(create_app(name, EVERYTHING_ON | {"HENSHIN_DATA": data})) for name in SERVICES
        }


def _declared(app: Any) -> Declarations:
    subscribers = [
        Endpoint(one.specification.name, one.subject.template, one.config.durable_name)
        for one in app.broker.subscribers
        if one.specification.include_in_schema
    ]
    publishers = [Endpoint(one.specification.name, one.subject.template) for one in app.broker.publishers]
    return Declarations(sorted(subscribers), sorted(publishers), app.context.get("service").stores)
