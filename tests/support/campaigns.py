"""A segment and its trigger for the sample playbook, and a way to start a trigger's case."""

import secrets

from henshin_contracts import Received, Signal
from henshin_runtime.telemetry.tracing import event_envelope

SECTIONS = """
[actions.send_news]
description = "Tell club members about new goods."
scopes = ["segment", "customers"]
promotional = true
link = "https://shop.example.com/news?for={{ customer.name }}"
lookups.customer = { source = "customers" }

[segments.club]
source = "customers"
where = { club = true }

[triggers.news]
actions = ["send_news"]
segment = "club"
"""


def members(count):
    return [f"member{number}@example.org" for number in range(count)]


def add_club(henshin, addresses, *, per_hour=3_600_000):
    """Every second member reads Japanese."""
    henshin.edit_playbook(new=SECTIONS)
    henshin.edit_playbook("[limits]", f"[limits]\nbulk_sends_per_hour = {per_hour}")
    folder = henshin.playbook / "templates/send_news"
    folder.mkdir()
    (folder / "v1.en.j2").write_text("Subject: News\nHello {{ customer.name }},\n\nSee more: {{ link }}")
    (folder / "v1.ja.j2").write_text("Subject: 新着\n{{ customer.name }} 様\n\n{{ link }}")
    rows = [f"M-{n},{to},Member {n},{'ja' if n % 2 else 'en'},yes" for n, to in enumerate(addresses)]
    header = ["customer_id,email,name,language,club", "C-1002,alex@example.org,Alex Morgan,en,no"]
    (henshin.playbook / "data/customers.csv").write_text("\n".join(header + rows))


async def signal(henshin, name, key="", **fields):
    """Writes what ingest would, and returns the case id."""
    case = secrets.token_hex(10)
    trigger = Signal(name=name, event_id=key or case, fields=fields)
    await henshin.bus.journal.append(Received(**event_envelope(case), trigger=trigger))
    return case
