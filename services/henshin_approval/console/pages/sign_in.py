"""Signs an approver in by link, and out."""

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from henshin_approval.console.sessions import SESSION_LIFE
from henshin_approval.console.site import LARGEST_FORM, Site, Visit, read_form


def add_to(site: Site) -> None:
    service, access = site.service, site.access

    async def spent(request: Request) -> Response:
        if await site.ticket(request):
            return RedirectResponse(site.url("/"), 303)
        return site.render("sign_in.html", site.formatter(request), 401, invited=None, spent=True)

    @site.public("GET", "/sign-in")
    async def offer(request: Request) -> Response:
        token = request.query_params.get("link", "")
        if ticket := await access.invited(token):
            return site.render(
                "sign_in.html", site.formatter(request, ticket), invited=ticket.approver, link=token
            )
        return await spent(request)

    @site.public("POST", "/sign-in")
    async def sign_in(request: Request) -> Response:
        cookie = await access.sign_in(str((await read_form(request, LARGEST_FORM)).get("link")))
        if cookie is None:
            return await spent(request)
        response = RedirectResponse(site.url("/"), 303)
        response.set_cookie(
            site.cookie,
            cookie,
            max_age=int(SESSION_LIFE.total_seconds()),
            httponly=True,
            # Strict would hide the session from a link in Slack.
            samesite="lax",
            secure=service.settings.console_url.startswith("https:"),
        )
        return response

    @site.form("/sign-out")
    async def sign_out(visit: Visit) -> Response:
        await access.sign_out(visit.ticket)
        response = visit.redirect("/")
        response.delete_cookie(site.cookie)
        return response
