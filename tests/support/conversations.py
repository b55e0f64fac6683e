"""Approval's operations on conversations, for those that have no command."""

from contextlib import asynccontextmanager

from henshin_approval.cases.index import CaseList
from henshin_approval.conversations.actions import ConversationActions
from henshin_approval.conversations.projection import ConversationList
from henshin_runtime.app.jobs import background
from henshin_runtime.clock import using_clock
from henshin_runtime.views.view import View


@asynccontextmanager
async def conversation_actions(henshin):
    """The actions, on a view of their own, as a further replica would have."""
    service = next(service for service, _ in henshin.running if service.name == "approval")
    view = View(service, [CaseList(), ConversationList()])
    with using_clock(henshin.clock):
        async with view, background(view.follow, after=service.set_up):
            await view.caught_up()
            yield ConversationActions(service, view), view
