"""A TCP relay on loopback, which can hold all bytes back or cut its connections."""

import asyncio
from contextlib import suppress


class Proxy:
    def __init__(self, target_port):
        self._target = target_port
        self._open = asyncio.Event()
        self._open.set()
        self._writers = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()
        self.flow()

    def stall(self):
        """Nothing is lost: what was written meanwhile arrives late, even after its sender has given up."""
        self._open.clear()

    def flow(self):
        self._open.set()

    def cut(self):
        for writer in self._writers:
            writer.transport.abort()

    async def _serve(self, reader, writer):
        try:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
        except OSError:
            return writer.close()
        self._writers |= {writer, far_writer}
        with suppress(asyncio.CancelledError):
            await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))
        self._writers -= {writer, far_writer}
        return None

    async def _copy(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                await self._open.wait()
                writer.write(data)
                await writer.drain()
        writer.close()
