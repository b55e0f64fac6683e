import asyncio
import email.policy
import json
import shutil

import pytest

from deploy.declarations import declarations
from deploy.users import users
from henshin_cli.bootstrap import create_app
from henshin_cli.local import servers
from henshin_contracts import Answer, Reviewed
from henshin_contracts.requests import Erase
from henshin_contracts.subjects import READS, SERVICES, WRITES
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.files import CHUNK
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.bus.requests import ask
from henshin_runtime.settings import Settings
from henshin_runtime.telemetry.tracing import event_envelope
from tests.support.cluster import start_cluster
from tests.support.compose import resolved, start_nats
from tests.support.harness import ROOT, Henshin, eventually, mail
from tests.support.standins.gemini import Gemini
from tests.support.standins.slack import Slack

DEPLOY = ROOT / "infra/deploy"


@pytest.fixture(scope="module")
def compose(tmp_path_factory):
    return resolved(tmp_path_factory.mktemp("compose"))


def test_compose_pins_images_binds_to_loopback_and_checks_health(compose):
    for name, service in compose.items():
        assert service["image"] == "henshin:local" or any(map(str.isdigit, service["image"].split(":")[1]))
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        assert "healthcheck" in service or name in ("setup", "sample-mail")


def test_compose_gives_each_secret_only_to_the_services_that_need_it(compose):
    def holders(secret):
        return {name for name in SERVICES if secret in json.dumps(compose[name])}

    assert holders("signing-key") == holders("SLACK_APP_TOKEN") == {"approval"}
    assert holders("HENSHIN_SMTP_URL") == {"executor"}
    assert holders("GEMINI_API_KEY") == {"decision-agent"}
    assert holders("operator") == set()


def test_the_generated_users_are_current():
    assert users() == (DEPLOY / "users.conf").read_text(), "make schemas"


async def test_every_consumer_that_a_setting_can_switch_on_is_permitted_and_documented(henshin):
    await henshin.setup()
    permitted = (DEPLOY / "users.conf").read_text()
    operations = json.loads((ROOT / "contracts/schemas/asyncapi.json").read_text())["operations"]
    async with Gemini() as gemini, Slack() as slack:
        everything = henshin.env | slack.env | gemini.env
        everything["HENSHIN_SENT_URL"] = "imaps://user:secret@127.0.0.1:1"
        for name in SERVICES:
            durables = {one.config.durable_name for one in create_app(name, everything).broker.subscribers}
            for durable in durables - {None}:
                assert f'NEXT.henshin-journal.{durable}"' in permitted
                assert durable.replace(name, f"{name}-reads", 1) in operations


def test_the_contracts_tables_agree_with_what_the_applications_declare():
    for name, declared in declarations().items():
        written = {one.title.partition("-writes-")[2] for one in declared.publishers} - {""}
        assert written == set(WRITES[name])
        assert {f"{name}-{event}" for event in READS[name]} <= {one.durable for one in declared.subscribers}


@pytest.fixture
async def guarded(compose, tmp_path, outbox):
    """A real server under Compose's configuration, and each service with only its own user and keys."""
    port = servers.free_port()
    server = start_nats(compose, tmp_path, port)

    def url(name):
        return compose[name]["environment"]["HENSHIN_NATS_URL"].replace("nats:4222", f"127.0.0.1:{port}")

    henshin = Henshin(tmp_path, url("setup"), outbox)
    await henshin.setup()
    for name in SERVICES:
        for volume in compose[name].get("volumes", ()):
            if (keys := volume["target"].removeprefix("/data/")).startswith("keys/"):
                (tmp_path / "data" / keys).mkdir(exist_ok=True)
                shutil.copytree(tmp_path / "data" / keys, tmp_path / name / keys)
        henshin.own_env[name] = {"HENSHIN_NATS_URL": url(name), "HENSHIN_DATA": str(tmp_path / name)}
    yield henshin
    await henshin.close()
    server.stop()


async def test_each_service_works_alone_in_any_order_under_its_own_user(guarded, inbox, outbox, tmp_path):
    async with Gemini() as gemini, Slack() as slack:
        guarded.env |= gemini.env | slack.env | {"HENSHIN_INBOX_URL": inbox.url}
        large = email.message_from_bytes(mail(), policy=email.policy.SMTP)
        large.add_attachment(bytes(CHUNK), "application", "pdf", filename="large.pdf")
        await guarded.start("ingest")
        case = await guarded.submit(large.as_bytes())
        await guarded.stop("ingest")
        for name in ("notifier", "executor", "approval", "decision-agent", "ingest"):
            await guarded.start(name)
        first = await guarded.reaches(case, "awaiting_approval")
        await eventually(lambda: slack.messages)
        await guarded.give(first, "edited", answer=Answer(text="Nine to six."))
        second = await guarded.reaches(case, "awaiting_approval", round=2)
        await eventually(lambda: len(slack.messages) == 2)
        await guarded.give(second)
        await guarded.reaches(case, "sent")
        assert (await guarded.trace(case)).message
        await eventually(lambda: any(message.get("thread_ts") for message in slack.messages))
        for service, _ in guarded.running:
            assert await service.health.failing_checks() == {}

        await ask(guarded.bus, Erase(address="alex@example.org"))
        await eventually(lambda: not slack.messages)
        assert len(outbox.messages()) == 1
        assert "Violation" not in (tmp_path / "nats.log").read_text()


async def test_a_verdict_that_approval_did_not_sign_sends_nothing_and_is_shown(guarded, outbox, monkeypatch):
    await guarded.start()
    case = await guarded.waiting()
    forged = Reviewed(
        **event_envelope(case.id), round=1, verdict="approved", digest=case.digest, by="cli:mallory"
    )
    agent = Bus(Settings.read(guarded.own_env["decision-agent"]), "test")
    await agent.connect()
    attempt = asyncio.create_task(agent.journal.append(forged))
    await eventually(lambda: "permissions violation" in agent.trouble.lower())
    attempt.cancel()
    await agent.close()

    # As if it had got past the permissions.
    assert await guarded.bus.journal.append(forged) == forged
    assert "not signed" in (await guarded.reaches(case.id, "escalated")).reason
    assert outbox.messages() == []


async def test_a_three_node_cluster_answers_once_through_the_loss_of_its_leader(tmp_path, outbox):
    nodes, urls = start_cluster(tmp_path)
    henshin = Henshin(tmp_path, urls, outbox)
    henshin.env["HENSHIN_REPLICAS"] = "3"

    async def answers(call):
        try:
            return await call() or True
        except BusError:
            return False

    try:
        await eventually(lambda: answers(henshin.setup))
        del henshin.env["HENSHIN_REPLICAS"]
        await henshin.setup()
        await henshin.start()
        await henshin.sent()
        waiting = await henshin.waiting()
        cluster = (await henshin.bus.journal.stream.api("STREAM.INFO"))["cluster"]
        assert len(cluster["replicas"]) == 2
        nodes[cluster["leader"]].child.kill()
        await eventually(lambda: answers(lambda: henshin.bus.journal.load(waiting.id)))
        await henshin.give(waiting)
        await eventually(lambda: len(outbox.messages()) == 2, timeout=90)
    finally:
        await henshin.close()
        for node in nodes.values():
            node.child.kill()
            node.child.wait()
    assert len({message["Message-ID"] for message in outbox.messages()}) == 2
