"""Shows what each step of the playbook's history changed, and restores one."""

from starlette.responses import Response

from henshin_approval.console.playbook.comparison import compared, title_of
from henshin_approval.console.playbook.saving import latest_for_editor, save
from henshin_approval.console.site import Site, Visit, status_of
from henshin_contracts import Snapshot
from henshin_runtime.errors import Refused
from henshin_runtime.playbook.editing import restoring
from henshin_runtime.playbook.history import Published
from henshin_runtime.playbook.parts import parts_of


def add_to(site: Site) -> None:
    playbooks = site.service.playbooks

    async def named(visit: Visit, published: Published, digest: str) -> Snapshot:
        _ = visit.formatter
        if digest not in published.files:
            raise Refused("file_missing", _("The playbook has no such version."))
        return await playbooks.get(digest)

    @site.page("/playbook/history")
    async def entries(visit: Visit) -> Response:
        published, current = await latest_for_editor(visit)
        earlier = ["", *(entry.digest for entry in published.entries)]
        return await visit.render(
            "playbook/history.html",
            snapshot=current,
            entries=list(zip(published.entries, earlier, strict=False))[::-1],
            title_of=lambda part: title_of(part, visit.formatter),
        )

    async def version(visit: Visit, refused: Refused | None = None) -> Response:
        _, (published, current) = visit.formatter, await latest_for_editor(visit)
        digest, after = visit.request.path_params["digest"], visit.request.query_params.get("after")
        shown, now = await named(visit, published, digest), parts_of(current)
        before = await named(visit, published, after) if after else None
        return await visit.render(
            "playbook/version.html",
            status_of(refused) if refused else 200,
            snapshot=current,
            digest=digest,
            changed=compared(parts_of(before), parts_of(shown), _) if before else None,
            returning=compared(now, now | restoring(current, shown), _),
            refused=refused,
        )

    site.page("/playbook/history/{digest}")(version)

    @site.form("/playbook/history/{digest}")
    async def restore(visit: Visit) -> Response:
        _, (published, current) = visit.formatter, await latest_for_editor(visit)
        changes = restoring(current, await named(visit, published, visit.request.path_params["digest"]))
        try:
            if visit.text("base") != published.current or not await save(
                visit, published, changes, "restored"
            ):
                raise Refused("stale", _("The playbook has changed meanwhile. Look again."))
        except Refused as refused:
            return await version(visit, refused)
        return visit.redirect("/playbook/history")
