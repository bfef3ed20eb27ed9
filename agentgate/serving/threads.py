"""Runs Django on a few long-lived threads, each with its database connection."""

import asyncio
from contextlib import closing
from io import BytesIO
from typing import Any

from a2wsgi.wsgi import WSGIMiddleware, build_environ

from agentgate.serving.bodies import Message


class Threads(WSGIMiddleware):
    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http" or not scope["path"].startswith("/api/v1/commands"):
            return await super().__call__(scope, receive, send)
        # These never stream, and `WholeBodies` has read the request, so one hand-over to a thread does for five.
        environ = build_environ(scope, BytesIO((await receive())["body"]))  # type: ignore[arg-type]
        for message in await asyncio.get_running_loop().run_in_executor(self.executor, self._answer, environ):
            await send(message)

    def _answer(self, environ: Any) -> list[Message]:
        start: Message = {"type": "http.response.start"}

        def start_response(status: str, headers: list[tuple[str, str]], *_: Any) -> Any:
            start["status"] = int(status[:3])
            start["headers"] = [(name.lower().encode(), value.encode("latin-1")) for name, value in headers]

        with closing(self.app(environ, start_response)) as chunks:  # type: ignore[type-var]
            return [start, {"type": "http.response.body", "body": b"".join(chunks)}]
