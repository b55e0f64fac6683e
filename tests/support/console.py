"""An approver at the console without a browser, and cases to fill a view with."""

from datetime import timedelta

import httpx
from selectolax.lexbor import LexborHTMLParser

import henshin_contracts as contracts
from henshin_contracts.requests import SignIn
from henshin_runtime.bus.requests import ask


async def sign_in_link(henshin, name="demo"):
    return (await ask(henshin.bus, SignIn(approver=name))).url


class Page:
    def __init__(self, response):
        self.response, self.status, self.path = response, response.status_code, response.url.path
        self.html = LexborHTMLParser(response.text)

    def text(self, selector="main"):
        return " ".join(" ".join(node.text(separator=" ") for node in self.html.css(selector)).split())

    def values(self, selector, attribute="value"):
        return [node.attributes[attribute] for node in self.html.css(selector)]


class Approver:
    def __init__(self, henshin):
        self.henshin = henshin
        self.http = httpx.AsyncClient(base_url=henshin.url("approval"), follow_redirects=True, timeout=45)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.http.aclose()

    async def sign_in(self, name="demo"):
        return await self.submit(await self.get(await sign_in_link(self.henshin, name)), "/sign-in")

    async def get(self, path, **query):
        return Page(await self.http.get(path, params=query or None))

    async def case(self, case):
        return await self.get(f"/cases/{case}")

    async def submit(self, page, ending, files=None, **fields):
        """Posts one of the page's own forms, with its hidden fields."""
        form = page.html.css_first(f'form[action$="{ending}"]')
        assert form, f"no {ending} form on: {page.text()}"
        hidden = {one.attributes["name"]: one.attributes["value"] for one in form.css("[type=hidden]")}
        return Page(await self.http.post(form.attributes["action"], data=hidden | fields, files=files))


def past_case(name, at, verdict=None, *, by="console:demo", wait=None, usage=None, text="When are you open?"):
    """A case that awaits approval, has a verdict, or was also sent after `wait` seconds."""
    event_envelope = {"case": name, "at": at, "traceparent": f"00-{name.encode().hex():0>32}-{'1' * 16}-01"}
    address, action = f"{name}@example.org", "send_opening_hours"
    bounds = {"window": contracts.Window(not_before=at, not_after=at), "idempotency_key": name}
    command = contracts.Command(
        **bounds,
        **dict.fromkeys(("subject", "text", "html", "message_id", "trace_id"), name),
        action=action,
        template=f"{action}/v1.en",
        language="en",
        sender="support@example.com",
        to=address,
        automatic=True,
    )
    mail = contracts.Mail(from_address=address, reply_to=address, subject="Question", text=text)
    events = [
        contracts.Received(**event_envelope, trigger=mail),
        contracts.Decided(
            **event_envelope,
            **bounds,
            round=1,
            choice=contracts.Choice(action=action, reason=""),
            deliberation=contracts.Deliberation(decider="local", usage=usage or contracts.Usage()),
            playbook="",
            scope=contracts.Scope(kind="sender"),
            trace="",
        ),
        contracts.Prepared(**event_envelope, round=1, outcome=command, digest=name),
    ]
    if verdict:
        events.append(contracts.Reviewed(**event_envelope, round=1, verdict=verdict, digest=name, by=by))
    if wait:
        later = event_envelope | {"at": at + timedelta(seconds=wait)}
        events.append(contracts.Settled(**later, attempt=1, round=1, result="sent"))
    return contracts.Case(name, tuple(events))
