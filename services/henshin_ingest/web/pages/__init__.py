"""Renders ingest's pages. They run no script and load nothing."""

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

# The address of a page holds a signed link, which must not reach a cache or another site.
PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Robots-Tag": "noindex"}
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
_TEMPLATES = Environment(
    loader=PackageLoader("henshin_ingest.web", "pages"), autoescape=True, undefined=StrictUndefined
)


def page(template: str, status: int = 200, **values: object) -> HTMLResponse:
    headers = PRIVATE | {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"}
    return HTMLResponse(_TEMPLATES.get_template(template).render(values), status, headers)
