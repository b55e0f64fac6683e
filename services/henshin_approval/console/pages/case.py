"""One case: the mail beside the reply, its timeline, its proofs and its files."""

import secrets

from starlette.responses import Response

from henshin_approval.cases import queue
from henshin_approval.cases.index import resolve_id_prefix
from henshin_approval.cases.proofs import trace
from henshin_approval.console.downloads import download
from henshin_approval.console.forms import MOST_BYTES, menu_for
from henshin_approval.console.pages.live import version
from henshin_approval.console.site import Site, Visit, status_of
from henshin_approval.console.timeline import effect, timeline
from henshin_contracts import (
    Case,
    Command,
    Decided,
    Manifest,
    Observed,
    Prepared,
    Received,
    Settled,
)
from henshin_runtime.errors import Refused


async def case_of(visit: Visit) -> Case:
    view = visit.site.view
    await view.caught_up()
    case = view.case(resolve_id_prefix(view, visit.request.path_params["case"]))
    assert case
    return case


def files_of(case: Case) -> dict[str, str]:
    """The name of each file that may be downloaded, by its digest."""
    mail = case.mail
    commands = (prepared.outcome for prepared in case.all(Prepared) if isinstance(prepared.outcome, Command))
    attachments = [*(mail.attachments if mail else ()), *(a for c in commands for a in c.attachments)]
    names = {attachment.file: attachment.name for attachment in attachments}
    names |= {settled.own_copy: f"{case.id}-sent.eml" for settled in case.all(Settled)}
    return names | ({mail.original: f"{case.id}.eml"} if mail else {})


async def show(visit: Visit, refused: Refused | None = None) -> Response:
    """After a refusal, the forms hold what the person had typed."""
    site, case = visit.site, await case_of(visit)
    shown = await version(site, case.id)
    received, prepared, decided = case.latest(Received), case.latest(Prepared), case.latest(Decided)
    members = queue.progress(site.view.db, case.id)
    manifest = prepared.outcome if prepared and isinstance(prepared.outcome, Manifest) else None
    approved = prepared is not None and case.open_round is None
    under_way = case.state == "scheduled" or (manifest and approved and case.state == "working")
    summary, proofs = case.summary(), await trace(site.service.bus, case)
    draft = decided.choice.draft if decided and prepared and decided.round == prepared.round else None
    action = site.service.playbooks.current.actions.get(summary.action or "")
    lookups = action.lookups.values() if action else ()
    others = site.view.db.execute(
        "SELECT summary FROM cases WHERE address = ? AND id != ? ORDER BY number DESC LIMIT 5",
        (summary.address.lower() or None, case.id),
    ).fetchall()
    return await visit.render(
        "case.html",
        status_of(refused) if refused else 200,
        version=shown,
        case=case,
        summary=summary,
        code=queue.reason_code(case),
        received=received,
        prepared=prepared,
        decided=Decided.model_validate(proofs.decision) if proofs.decision else None,
        draft=draft,
        sources=[*(draft.citations if draft else ()), *(one.source for one in lookups)],
        most_bytes=MOST_BYTES,
        settled=case.latest(Settled),
        manifest=manifest,
        members=members,
        can_cancel=under_way and not case.withdrawal,
        menu=menu_for(case, site.service.playbooks.current),
        others=[summary.model_validate_json(row["summary"]) for row in others],
        timeline=timeline(case, visit.formatter),
        effects=[effect(seen, visit.formatter) for seen in case.all(Observed)],
        bounced=any(seen.effect == "bounced" for seen in case.all(Observed)),
        proofs=proofs,
        nonce=secrets.token_hex(8),
        refused=refused,
        typed=visit.text,
        ticked=visit.texts,
    )


def add_to(site: Site) -> None:
    site.page("/cases/{case}")(show)

    @site.page("/cases/{case}/files/{file}")
    async def file(visit: Visit) -> Response:
        case, wanted = await case_of(visit), visit.request.path_params["file"]
        name = files_of(case).get(wanted)
        if name is None:
            raise Refused("file_missing", "The case has no such file.")
        return download(await site.service.bus.files.get(case.id, wanted), name)
