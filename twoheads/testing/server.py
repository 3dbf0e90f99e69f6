"""An OpenAI-compatible server that answers from a script. It counts a token for every four characters."""

import asyncio
import inspect
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from twoheads.testing.scripts import Script, Seen, agreeable
from twoheads.testing.threaded import Threaded

CHARACTERS = 4


class Scripted(NamedTuple):
    text: str | None
    reasoning: str | None = None
    finish: str = "stop"


def count(text: str) -> int:
    return -(-len(text) // CHARACTERS)


def prompt_size(body: dict[str, Any]) -> int:
    return sum(count(message["content"]) + 4 for message in body["messages"])


class ScriptedServer(Threaded):
    """Listens while its `with` block lasts. `owner="vllm"` makes it pass for vLLM."""

    def __init__(
        self,
        script: Script = agreeable,
        model: str = "scripted",
        key: str | None = None,
        owner: str = "twoheads",
        window: int | None = None,
        port: int = 0,
    ) -> None:
        self.script, self.model, self.key, self.owner, self.window = script, model, key, owner, window
        self.port = port
        self.seen: list[Seen] = []
        self.tokens = 0  # Prompt and completion tokens of every reply made.
        self.aborted = 0  # Requests whose client left before the reply.

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/v1"

    def paths(self, role: str | None = None) -> list[str]:
        return [seen.path for seen in self.seen if role in (None, seen.role)]

    async def _listen(self) -> None:
        app = web.Application(client_max_size=1 << 26, middlewares=[self._guard])
        app.router.add_get("/v1/models", self._models)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_post("/tokenize", self._tokenize)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=4096).start()
        self.port = self._runner.addresses[0][1]

    async def _close(self) -> None:
        if server := self._runner.server:
            for site in self._runner.sites:
                await site.stop()
            await asyncio.sleep(0)  # For the connections that were accepted last.
            while transports := [each.transport for each in server.connections if each.transport]:
                for transport in transports:
                    transport.abort()
                await asyncio.sleep(0.01)
            await self._runner.cleanup()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Any) -> Any:
        given = request.headers.get("Authorization")
        if self.key and given != f"Bearer {self.key}":
            return web.json_response({"error": {"message": f"Incorrect API key: {given}"}}, status=401)
        return await handler(request)

    async def _models(self, _: web.Request) -> web.Response:
        return web.json_response(
            {"data": [{"id": self.model, "owned_by": self.owner, "max_model_len": self.window}]}
        )

    async def _tokenize(self, request: web.Request) -> web.Response:
        return web.json_response({"count": prompt_size(await request.json())})

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        body, headers = msgspec.json.decode(await request.read()), request.headers
        self.seen.append(
            seen := Seen(headers.get("X-Twoheads-Role", ""), headers.get("X-Request-Id", ""), body, headers)
        )
        size, cap = prompt_size(body), body.get("max_tokens") or body.get("max_completion_tokens") or 1 << 30
        if self.window and size + cap > self.window:
            message = f"This model's maximum context length is {self.window} tokens."
            return web.json_response({"error": {"message": message}}, status=400)
        try:
            reply = self.script(seen)
            reply = await reply if inspect.isawaitable(reply) else reply
        except asyncio.CancelledError:
            self.aborted += 1
            raise
        if isinstance(reply, web.StreamResponse):
            return reply
        text, reasoning, finish = reply if isinstance(reply, Scripted) else Scripted(reply)
        if (written := count((reasoning or "") + (text or ""))) > cap:
            reasoning = reasoning and reasoning[: cap * CHARACTERS]
            text = (text or "")[: cap * CHARACTERS - len(reasoning or "")] or None
            written, finish = cap, "length"
        self.tokens += size + written
        response = {
            "model": self.model,
            "choices": [
                {
                    "message": {"role": "assistant", "content": text, "reasoning": reasoning},
                    "finish_reason": finish,
                }
            ],
            "usage": {"prompt_tokens": size, "completion_tokens": written, "total_tokens": size + written},
        }
        return web.Response(body=msgspec.json.encode(response), content_type="application/json")
