"""Mounts the console's pages, and answers the request for a sign-in link."""

from faststream.nats import NatsRouter

from henshin_approval.chat.assistant_client import AssistantClient
from henshin_approval.console import playbook
from henshin_approval.console.pages import (
    answers,
    attachments,
    case,
    chat,
    corrections,
    delivery,
    export,
    live,
    queue,
    recipients,
    sign_in,
    statistics,
    teamwork,
    try_mail,
    verdicts,
)
from henshin_approval.console.site import Site
from henshin_approval.verdicts.recorder import VerdictRecorder
from henshin_contracts.lessons import ShowDecider
from henshin_contracts.playbook_edits import PreviewEdit, Suggest, TryEdit
from henshin_contracts.previews import PreviewDecision, ShowQuoted, ShowRecipients
from henshin_contracts.requests import ReadMail, SignIn, SignInLink
from henshin_runtime.app.service import Service
from henshin_runtime.views.view import View


def mount_console(
    service: Service, view: View, recorder: VerdictRecorder, assistant: AssistantClient
) -> Site:
    """The view needs `CaseList`, `ConversationList`, `Queue`, `Statistics` and `TrackRecord`."""
    site = Site(service, view, recorder)
    for pages in (
        sign_in,
        live,
        queue,
        case,
        verdicts,
        answers,
        attachments,
        recipients,
        delivery,
        teamwork,
        export,
        statistics,
        corrections,
        try_mail,
        playbook,
    ):
        pages.add_to(site)
    chat.add_to(site, assistant)
    return site


def console_router(site: Site) -> NatsRouter:
    router, service = NatsRouter(), site.service

    for request in (
        ShowQuoted,
        ReadMail,
        PreviewDecision,
        ShowRecipients,
        ShowDecider,
        PreviewEdit,
        TryEdit,
        Suggest,
    ):
        router.publisher(**service.asks(request))

    @router.subscriber(**service.answers(SignIn))
    async def link(request: SignIn) -> SignInLink:
        await service.playbooks.refresh()
        token = site.access.link_token(request.approver.strip().lower())
        return SignInLink(url=f"{service.settings.console_url}/sign-in?link={token}")

    return router
