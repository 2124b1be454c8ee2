"""A TCP relay in front of Redis, which can lose a reply and drop every connection."""

import asyncio
import threading
import time
from contextlib import suppress


class Wire:
    def __init__(self, port):
        self._port, self._open, self._deaf = port, set(), False
        self._loop = asyncio.new_event_loop()
        server = self._loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def drop(self):
        """For a moment commands arrive and their replies do not. Then every connection is reset."""
        self._deaf = True
        time.sleep(0.15)
        asyncio.run_coroutine_threadsafe(self._reset(), self._loop).result()

    async def _reset(self):
        for writer in list(self._open):
            writer.transport.abort()
        self._deaf = False

    async def _serve(self, reader, writer):
        self._open.add(writer)
        with suppress(OSError):
            replies, commands = await asyncio.open_connection("127.0.0.1", self._port)
            await asyncio.gather(self._copy(reader, commands, False), self._copy(replies, writer, True))
        self._open.discard(writer)
        writer.close()

    async def _copy(self, reader, writer, is_reply):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                if not (is_reply and self._deaf):
                    writer.write(data)
                    await writer.drain()
        writer.close()
