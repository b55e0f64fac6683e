"""The web console: server-rendered pages on the approval service's port."""

from henshin_approval.chat.assistant_client import AssistantClient
from henshin_approval.console.pages import (
    case,
    chat,
    export,
    live,
    queue,
    sign_in,
    statistics,
    try_mail,
    verdicts,
)
from henshin_approval.console.site import Site
from henshin_approval.verdicts.recorder import VerdictRecorder
from henshin_runtime.app.service import Service
from henshin_runtime.views.view import View


def mount(service: Service, view: View, recorder: VerdictRecorder, assistant: AssistantClient) -> Site:
    """The view needs the projections `CaseList`, `Queue`, `Statistics` and `TrackRecord`."""
    site = Site(service, view, recorder)
    for pages in (sign_in, live, queue, case, verdicts, export, statistics, try_mail):
        pages.add_to(site)
    chat.add_to(site, assistant)
    return site
