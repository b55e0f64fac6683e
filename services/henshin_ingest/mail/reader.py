"""Reads mail beside the event loop, so that a slow mail or attachment keeps no other waiting."""

import asyncio
import re

from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading import Reading, read_mail
from henshin_ingest.reading.attachments import with_attachments_read

# Up to this many bytes, reading takes too little time to be worth a thread, unless there is a wrapper.
_SMALL = 16 * 1024
_MAY_BE_WRAPPED = re.compile(rb"application/", re.I)
_CHILDREN = 3


class MailReader:
    def __init__(self) -> None:
        self._one_large_mail = asyncio.Lock()
        self._children = asyncio.Semaphore(_CHILDREN)

    async def read(self, raw: bytes, mailbox: Mailbox) -> Reading:
        if len(raw) <= _SMALL and not _MAY_BE_WRAPPED.search(raw):
            return read_mail(raw, mailbox)
        async with self._one_large_mail:
            return await asyncio.to_thread(read_mail, raw, mailbox)

    async def with_attachments(self, reading: Reading) -> Reading:
        if not reading.files:
            return reading
        async with self._children:
            return await asyncio.to_thread(with_attachments_read, reading)
