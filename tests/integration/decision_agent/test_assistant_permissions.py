from henshin_contracts.requests import Erase
from henshin_contracts.subjects import request_subject
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.requests import ask
from henshin_runtime.settings import Settings
from henshin_runtime.stores.assistant_chats import AssistantChats, thread_key
from tests.integration.system.test_deployment import (
    compose,  # noqa: F401
    guarded,  # noqa: F401
)
from tests.support.assistant import (
    chat,
    offering_fixture,  # noqa: F401
    only,
)
from tests.support.harness import eventually
from tests.support.standins.gemini import Gemini, call


async def test_the_assistant_works_under_its_own_user_which_cannot_ask_approval(guarded, offering, tmp_path):  # noqa: F811
    async with Gemini() as gemini:
        guarded.env |= gemini.env
        await guarded.start()
        case = await guarded.waiting()
        gemini.script(call("reply_to_case", case=case.id))
        assert only(await chat(guarded, "Reply"), "drafted").proposal.prepared.round == 2
        gemini.script(call("suggest", case=case.id))
        offer = only(await chat(guarded, "Suggest"), "offer")
        offer = only(await chat(guarded, confirm=offer.id), "offer")
        assert only(await chat(guarded, confirm=offer.id), "drafted").proposal.prepared.round == 3
        await ask(guarded.bus, Erase(address=case.address), patience=45)
    assert await AssistantChats(guarded.bus).turns(thread_key("cli:ana", "main")) == []
    assert "Violation" not in (tmp_path / "nats.log").read_text()

    agent = Bus(Settings.read(guarded.own_env["decision-agent"]), "test")
    await agent.connect()
    for name in ("verdict", "chat"):
        subject = request_subject(agent.prefix, "approval", name)
        await agent.client.publish(subject, b"{}")
        await eventually(lambda s=subject: "violation" in agent.trouble.lower() and s in agent.trouble)
    await agent.close()
