"""A TCP proxy that a test can cut."""

import asyncio
from contextlib import suppress


class Cable:
    def __init__(self, to):
        self.to, self.cut, self._ends = to, False, []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._join, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.pull()

    def pull(self):
        self.cut = True
        for end in self._ends:
            end.transport.abort()

    async def _join(self, reader, writer):
        async def carry(source, sink):
            with suppress(OSError):
                while data := await source.read(65536):
                    sink.write(data)
            sink.close()

        if self.cut:
            return writer.close()
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.to)
        self._ends += [writer, far_writer]
        return await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))
