"""Mailpit, with the search for Henshin's own replies."""

from henshin_runtime.mailboxes.mailpit import Mailpit
from henshin_runtime.mailboxes.own_id import own_message_id


class SearchableMailpit(Mailpit):
    """Mailpit can search few headers, so the latest mails to the recipient stand in for the thread."""

    async def find(self, message_id: str, recipient: str = "") -> bytes | None:
        if found := await super().find(message_id):
            return found
        return next((raw for raw in await self._latest(recipient) if own_message_id(raw) == message_id), None)

    async def own_mail(self, case: str, mail_id: str, recipient: str) -> list[bytes]:
        found = await self._list("/search", query=f'message-id:"henshin.{case}."')
        return [raw for one in found if (raw := await self._raw(one["ID"]))] + await self._latest(recipient)

    async def _latest(self, recipient: str) -> list[bytes]:
        if not recipient or '"' in recipient:
            return []
        found = await self._list("/search", query=f'to:"{recipient}"', limit=20)
        return [raw for one in found if (raw := await self._raw(one["ID"]))]
