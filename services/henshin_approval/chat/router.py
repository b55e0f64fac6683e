"""Answers the command line's questions to the assistant."""

from collections.abc import AsyncIterator

from faststream.nats import NatsRouter

from henshin_approval.chat.assistant_client import AssistantClient
from henshin_contracts.chat import Chat, ChatReply
from henshin_runtime.app.service import Service
from henshin_runtime.stores.assistant_chats import thread_key


def chat_router(service: Service, assistant: AssistantClient) -> NatsRouter:
    router = NatsRouter()

    @router.subscriber(**service.answers(Chat))
    async def chat(request: Chat) -> AsyncIterator[ChatReply]:
        by = f"cli:{request.user}"
        thread, offer = thread_key(by, request.thread), request.confirm
        return assistant.confirm(by, thread, offer) if offer else assistant.say(by, thread, request.text)

    return router
