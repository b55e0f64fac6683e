"""Saves, previews and sends a person's own answer, and inserts an action's text into it."""

from typing import get_args

from starlette.responses import JSONResponse, PlainTextResponse, Response

from henshin_approval.cases.drafts import Draft, Form
from henshin_approval.console import editor
from henshin_approval.console.forms import MOST_BYTES, read_action, read_answer, read_attachments
from henshin_approval.console.pages.case import case_form, case_of, cases_with, drafts_of
from henshin_approval.console.pages.verdicts import give, next_round, refuse_if_edited
from henshin_approval.console.site import LARGEST_FORM, Site, Visit
from henshin_approval.conversations.actions import follow_up_actions
from henshin_approval.verdicts.recorder import raise_if_refused
from henshin_approval.verdicts.rules import judge
from henshin_contracts import NO_REPLY, Answer, Case, Command, NoReply, Prepared
from henshin_contracts.previews import PreviewAnswer
from henshin_runtime.bus.requests import ask
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused
from henshin_runtime.stores.send_controls import Suppressions

_LARGEST = MOST_BYTES + LARGEST_FORM


async def keep_reply(visit: Visit, case: Case) -> Draft:
    """Saves the editor's content before anything can refuse it."""
    site, me, cases = visit.site, visit.ticket.approver, cases_with(visit, case)
    files, start = site.service.bus.files, editor.starting_point(case)
    old = (await drafts_of(visit, case)).get("reply")
    earlier = (*start.attachments, *(old.attachments if old else ()))
    draft = Draft(
        case=case.id,
        approver=me,
        form="reply",
        text=visit.text("text"),
        subject=visit.text("subject"),
        cc=tuple(visit.texts("cc")),
        attachments=tuple({one.file: one for one in earlier if one.file in visit.texts("keep")}.values()),
    )
    if old and old.case != case.id:
        for attachment in set(old.attachments) & set(draft.attachments):
            await files.put(case.id, await files.get(old.case, attachment.file))
    try:
        attachments, contents = await read_attachments(visit, earlier)
        for content in contents:
            await files.put(case.id, content)
        draft = draft.model_copy(update={"attachments": attachments})
    finally:
        # A person's own text is kept even once it is the proposal, which a new mail can still replace.
        own = case.command and not case.command.automatic
        if (own or editor.differs(draft, start)) and (draft.text.strip() or draft.attachments):
            await site.drafts.save(draft, cases)
        else:
            await site.drafts.discard(me, "reply", cases)
    return draft


async def rendered(site: Site, case: Case, answer: Answer) -> Command:
    preview = await ask(site.service.bus, PreviewAnswer(case=case.id, answer=answer))
    command = raise_if_refused(preview.outcome)
    if not isinstance(command, Command):
        raise Refused("answer_missing", "Pick an action or write a reply, but not both.")
    return command


def is_as_shown(visit: Visit, prepared: Prepared) -> bool:
    """Whether the person's click already covers this round: the mail that they previewed, or no mail."""
    if isinstance(prepared.outcome, Command):
        return editor.fingerprint(prepared.outcome) == visit.text("shown")
    return isinstance(prepared.outcome, NoReply) and visit.text("shown") == NO_REPLY


def add_to(site: Site) -> None:
    @site.form("/cases/{case}/draft", _LARGEST)
    async def save(visit: Visit) -> Response:
        case, me, form = await case_of(visit), visit.ticket.approver, form_of(visit)
        if form == "reply":
            draft = await keep_reply(visit, case)
            attached = await visit.render("case/attached.html", case=case, written=draft)
            edited = editor.differs(draft, editor.starting_point(case))
            return JSONResponse({"edited": edited, "attached": bytes(attached.body).decode()})
        text, cases = visit.text("text") or visit.text("note"), cases_with(visit, case)
        if text.strip():
            await site.drafts.save(Draft(case=case.id, approver=me, form=form, text=text), cases)
        else:
            await site.drafts.discard(me, form, cases)
        return JSONResponse({"edited": bool(text.strip())})

    @case_form(site, "discard")
    async def discard(visit: Visit, case: Case) -> Response:
        await site.drafts.discard(visit.ticket.approver, form_of(visit), cases_with(visit, case))
        return visit.to_case(case.id)

    @case_form(site, "insert", _LARGEST)
    async def insert(visit: Visit, case: Case) -> Response:
        command = await rendered(site, case, read_action(visit, case, visit.text("insert")))
        return PlainTextResponse(editor.combine(visit.text("text"), command.own_text))

    @case_form(site, "preview", _LARGEST)
    async def preview(visit: Visit, case: Case) -> Response:
        answer = read_answer(visit, case, (await keep_reply(visit, case)).attachments)
        raise_if_refused(judge(case, visit.text("digest"), "edited", "", answer, utc_now()))
        command, suppressions = await rendered(site, case, answer), Suppressions(site.service.bus)
        suppressed = [
            address
            for address in (command.to, *command.cc)
            if await suppressions.cause(address, promotional=command.promotional)
        ]
        shown = editor.fingerprint(command)
        return await visit.render(
            "case/preview.html",
            case=case,
            command=command,
            shown=shown,
            suppressed=suppressed,
            newer=await site.recorder.newer_mail(case),
            follow_ups=follow_up_actions(site.service.playbooks.current),
        )

    @case_form(site, "answer", _LARGEST)
    async def answer(visit: Visit, case: Case) -> Response:
        contents: list[bytes] = []
        if visit.text("action"):
            attachments, contents = await read_attachments(visit, editor.starting_point(case).attachments)
        else:
            attachments = (await keep_reply(visit, case)).attachments
        answer = read_answer(visit, case, attachments)
        if answer.action == NO_REPLY:
            await refuse_if_edited(visit, case)
        # Judged once before the recorder does, so that a refused action stores no file.
        raise_if_refused(judge(case, visit.text("digest"), "edited", "", answer, utc_now()))
        for content in contents:
            await site.service.bus.files.put(case.id, content)
        reviewed = await site.recorder.give(case.id, visit.text("digest"), "edited", visit.by, answer=answer)
        await next_round(site, reviewed)
        case = site.view.case(case.id) or case
        if case.open_round and is_as_shown(visit, case.open_round):
            return await give(visit, case, case.open_round.digest, "approved")
        return visit.to_case(case.id, unsent=bool(visit.text("shown")))


def form_of(visit: Visit) -> Form:
    forms: tuple[Form, ...] = get_args(Form)
    for form in forms:
        if form == visit.text("form"):
            return form
    raise Refused("bad_request", "That form keeps no draft.")
