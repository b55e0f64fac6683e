"""Shows the conversation of a case: what was said, the open reply, the customer, the proofs and the files."""

from collections.abc import Awaitable, Callable

from starlette.responses import Response

from henshin_approval.cases.access import require_access
from henshin_approval.cases.drafts import Draft, Form
from henshin_approval.cases.index import resolve_id_prefix
from henshin_approval.cases.listing import Listing
from henshin_approval.cases.proofs import trace
from henshin_approval.cases.queue import same_thread
from henshin_approval.console import editor
from henshin_approval.console.downloads import download
from henshin_approval.console.navigation import last_done, to_neighbour
from henshin_approval.console.pages.live import version
from henshin_approval.console.reply import reply_card
from henshin_approval.console.site import LARGEST_FORM, Site, Visit, status_of
from henshin_approval.console.thread import is_open, thread_of
from henshin_approval.console.timeline import effect, timeline
from henshin_approval.conversations.projection import conversation_of
from henshin_approval.conversations.rows import case_ids, find_conversation
from henshin_approval.refusals import explain_refusal, last_act
from henshin_contracts import Case, Command, Decided, Observed, Prepared, Reviewed, Settled
from henshin_contracts.previews import ShowCustomer, ShowQuoted
from henshin_runtime.bus.requests import ask
from henshin_runtime.errors import Refused
from henshin_runtime.stores.smtp_health import next_try

Act = Callable[[Visit, Case], Awaitable[Response]]


async def case_of(visit: Visit) -> Case:
    view = visit.site.view
    await view.caught_up()
    case = view.case(resolve_id_prefix(view, visit.request.path_params["case"]))
    assert case
    return require_access(visit.site.service.playbooks.current, visit.by, case)


def cases_with(visit: Visit, case: Case) -> list[str]:
    """The ids of the cases in this one's conversation."""
    db = visit.site.view.db
    return case_ids(db, conversation_of(db, case.id) or "") or [case.id]


async def drafts_of(visit: Visit, case: Case) -> dict[Form, Draft]:
    """The person's own in this conversation. One that has since been approved is gone."""
    site, me, cases = visit.site, visit.ticket.approver, cases_with(visit, case)
    drafts = await site.drafts.find(me, cases)
    reply = drafts.get("reply")
    if reply and (own := site.view.case(reply.case)) and editor.was_approved(reply, own):
        await site.drafts.discard(me, "reply", cases)
        del drafts["reply"]
    return drafts


def case_form(site: Site, name: str, largest: int = LARGEST_FORM) -> Callable[[Act], Act]:
    """Registers a form of the conversation page. A refusal shows the page again, with the reason."""

    def register(handler: Act) -> Act:
        @site.form(f"/cases/{{case}}/{name}", largest)
        async def submit(visit: Visit) -> Response:
            case = await case_of(visit)
            try:
                return await handler(visit, case)
            except Refused as refused:
                return await show(visit, refused)

        return handler

    return register


def files_of(case: Case) -> dict[str, str]:
    """The name of each file that may be downloaded, by its digest."""
    mail = case.mail
    commands = (prepared.outcome for prepared in case.all(Prepared) if isinstance(prepared.outcome, Command))
    attachments = [*(mail.attachments if mail else ()), *(a for c in commands for a in c.attachments)]
    names = {attachment.file: attachment.name for attachment in attachments}
    names |= {settled.own_copy: f"{case.id}-sent.eml" for settled in case.all(Settled)}
    return names | ({mail.original: f"{case.id}.eml"} if mail else {})


def edited_by(case: Case) -> str:
    """Who has put their own answer in the place of the latest decision."""
    decided = case.latest(Decided)
    edits = (one for one in reversed(case.all(Reviewed)) if one.verdict == "edited")
    return next((one.by for one in edits if decided and one.round >= decided.round), "")


async def show(visit: Visit, refused: Refused | None = None) -> Response:
    """After a refusal, the forms hold what the person had typed."""
    site, named, done = visit.site, await case_of(visit), last_done(visit)
    await site.conversations.mark_mentions_read(named.id, visit.ticket.approver)
    playbook = site.service.playbooks.current
    watched = [named.id, done.case.id] if done else [named.id]
    shown = await version(site, *watched)
    # The link of a case that has ended leads on to the work, and still shows that case's own record.
    conversation = find_conversation(site.view.db, named.id)
    case = (conversation and not is_open(named) and site.view.case(conversation.case)) or named
    drafts, proofs = await drafts_of(visit, case), await trace(site.service.bus, site.view, named)
    if (named.state, proofs.state) == ("delivery_unknown", "sent"):
        # Reading the mail back has just ended the doubt.
        return await show(visit, refused)
    linked = same_thread(site.view.db, conversation) if conversation else []
    held = case.latest(Settled) if case.state == "scheduled" else None
    return await visit.render(
        "case.html",
        status_of(refused) if refused else 200,
        **await reply_card(visit, case, drafts.get("reply")),
        **thread_of(visit, conversation, case),
        version=shown,
        watched=watched,
        listing=Listing.read(visit.given("list")),
        done=done,
        unsent=visit.given("unsent"),
        drafts=drafts,
        named=named,
        linked=[one for one in linked if visit.sees(one.mailbox)],
        next_try=await next_try(site.service.bus, held, case.mailbox) if held else None,
        edited_by=edited_by(named),
        copy=next((one.own_copy for one in reversed(named.all(Settled)) if one.own_copy), ""),
        decided=Decided.model_validate(proofs.decision) if proofs.decision else None,
        timeline=timeline(named, visit.formatter),
        effects=[effect(seen, visit.formatter) for seen in named.all(Observed)],
        member_counts=[
            f"{visit.formatter.effect(str(one['effect']))} {one['recipients']}"
            for one in proofs.effects
            if "recipients" in one
        ],
        proofs=proofs,
        refusal=refused and explain_refusal(refused, named, visit.formatter, playbook),
        last_act=last_act((named, case), visit.formatter, playbook),
        typed=visit.text,
        ticked=visit.texts,
    )


def add_to(site: Site) -> None:
    site.page("/cases/{case}")(show)

    @site.page("/cases/{case}/files/{file}")
    async def file(visit: Visit) -> Response:
        case, wanted = await case_of(visit), visit.request.path_params["file"]
        if name := files_of(case).get(wanted):
            return download(await site.service.bus.files.get(case.id, wanted), name)
        draft = (await drafts_of(visit, case)).get("reply")
        if draft and (name := next((one.name for one in draft.attachments if one.file == wanted), "")):
            return download(await site.service.bus.files.get(draft.case, wanted), name)
        raise Refused("file_missing", "The case has no such file.")

    @site.page("/cases/{case}/next")
    async def neighbour(visit: Visit) -> Response:
        return await to_neighbour(visit, (await case_of(visit)).id, backwards=bool(visit.given("backwards")))

    @site.page("/cases/{case}/quoted")
    async def quoted(visit: Visit) -> Response:
        case = await case_of(visit)
        try:
            history = await ask(site.service.bus, ShowQuoted(case=case.id), patience=3)
        except Refused:
            history = None
        return await visit.render("case/quoted.html", history=history)

    @site.page("/cases/{case}/customer")
    async def customer(visit: Visit) -> Response:
        """The executor reads the sources, since approval may run where they cannot be reached."""
        case = await case_of(visit)
        try:
            records = await ask(site.service.bus, ShowCustomer(case=case.id), patience=3)
        except Refused:
            records = None
        return await visit.render("case/records.html", records=records)
