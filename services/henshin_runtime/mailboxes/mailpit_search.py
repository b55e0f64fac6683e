"""Mailpit, with the search for Henshin's own replies."""

from henshin_runtime.mailboxes.mailpit import Mailpit


class SearchableMailpit(Mailpit):
    async def own_mail(self, case: str, mail_id: str, recipient: str) -> list[bytes]:
        """Mailpit cannot search References, so the latest mails to the recipient stand in for the thread."""
        found = await self._list("/search", query=f'message-id:"henshin.{case}."')
        if mail_id and recipient and '"' not in recipient:
            found += await self._list("/search", query=f'to:"{recipient}" message-id:"henshin."', limit=20)
        return [raw for one in found if (raw := await self._raw(one["ID"]))]
