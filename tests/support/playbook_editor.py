"""Changes the playbook as the console does."""

from henshin_contracts import Answer
from henshin_runtime.i18n import Translator
from henshin_runtime.playbook.editing import edited
from henshin_runtime.playbook.history import Entry
from henshin_runtime.playbook.store import Playbooks
from tests.support.harness import mail

EDITOR = '[approvers.aiko]\nname = "Aiko"\nedits_playbook = true'


async def console_saves(henshin, changes):
    """Without the pages. Returns the new snapshot."""
    playbooks = Playbooks(henshin.bus)
    published = await playbooks.published()
    snapshot = await edited(playbooks, published, changes, Translator("en"))
    assert await playbooks.add(snapshot, Entry(digest=snapshot.digest, how="edited"), published)
    return snapshot


async def current_snapshot(henshin):
    playbooks = Playbooks(henshin.bus)
    await playbooks.refresh()
    return playbooks.snapshot


def fields_of(page):
    """What a browser would send for the editor's form."""
    texts = {one.attributes["name"]: one.text() for one in page.html.css("#sheet textarea")}
    names = dict(zip(["name"], page.values("#sheet [name=name]"), strict=False))
    return texts | names | {"cases": page.values("#sheet [name=cases][checked]")}


async def press(approver, page, do, **changed):
    """Sends the editor's form. `template_en=` is the field `template.en`."""
    changed = {name.replace("_", "."): text for name, text in changed.items()}
    address = page.values("#sheet", "action")[0]
    return await approver.submit(page, address, do=do, **fields_of(page) | changed)


async def answered_by_hand(henshin, name, question, reply):
    sender = f"{name} <{name.lower()}@{name.lower()}.example>"
    case = await henshin.reaches(await henshin.submit(mail(question, sender=sender)), "escalated")
    await henshin.give(case, "edited", answer=Answer(text=reply))
    await henshin.give(await henshin.reaches(case.id, "awaiting_approval"))
    await henshin.reaches(case.id, "sent")
