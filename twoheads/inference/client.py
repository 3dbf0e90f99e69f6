"""One OpenAI-compatible server."""

import errno
import os
from collections.abc import Mapping
from typing import NamedTuple

import aiohttp
import msgspec
from msgspec import Struct
from yarl import URL

from twoheads.bus.messages import Chat
from twoheads.errors import TwoheadsError
from twoheads.inference.access import Access
from twoheads.inference.dialects import BY_OWNER, Aside, Body, Dialect
from twoheads.inference.model import Completion, ModelError, Prompt
from twoheads.inference.refusals import Retry, refusal
from twoheads.inference.responses import read_completion

ALL_THOUGHT = (
    "Could not finish the message because max_tokens"  # OpenAI's 400 for a thought that hit the cap.
)
QUOTED = 4096  # Bytes of an error that are read at all.


class _Listed(Struct):
    id: str
    owned_by: str | None = None
    max_model_len: int | None = None


class _Listing(Struct):
    data: list[_Listed]


class _Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    data: bytes

    @property
    def said(self) -> str:
        return self.data[:QUOTED].decode(errors="replace")


class Endpoint:
    """Its methods raise Retry for what may pass, and ModelError for what will not."""

    def __init__(self, session: aiohttp.ClientSession, access: Access) -> None:
        self._session, self.access = session, access
        self._chat = access.api("chat/completions")
        self._proven = False
        self.dialect = Dialect("", self._aside)

    async def check(self, model: str | None) -> None:
        """Learn what the server is and serves, without a paid call. A wrong setting is a TwoheadsError."""
        name, answer = self.access.name, await self._send(self.access.api("models"))
        if answer.status in (401, 403):
            raise TwoheadsError(f"{name} refused the API key. {self.access.key_hint}")
        if answer.status != 200:
            if isinstance(refused := self._refusal(answer), Retry):
                raise refused
            raise TwoheadsError(f"{name}/models answered {answer.status}. Check --base-url.")
        try:
            served = {entry.id: entry for entry in msgspec.json.decode(answer.data, type=_Listing).data}
        except msgspec.DecodeError, UnicodeError:
            raise Retry("garbled", "sent no list of models") from None
        chosen = served.get(model or (next(iter(served)) if len(served) == 1 else ""))
        if chosen is None:
            lack = f"does not serve `{model}`" if model else f"serves {len(served)} models"
            raise TwoheadsError(f"{name} {lack}. Set --model to one of: {', '.join(list(served)[:10])}.")
        kind = BY_OWNER.get(chosen.owned_by, Dialect)
        if (type(self.dialect), self.dialect.model) != (kind, chosen.id):
            self.dialect = kind(chosen.id, self._aside)
        self.dialect.window = chosen.max_model_len or self.dialect.window
        await self.dialect.survey()

    async def ping(self) -> None:
        """Any answer at all shows that the server is still there."""
        await self._send(self.access.api("models"))

    async def count(self, messages: tuple[Chat, ...]) -> int | None:
        return await self.dialect.count(messages)

    async def complete(self, prompt: Prompt) -> Completion:
        named = {"X-Session-ID": prompt.session, "X-Request-Id": prompt.call, "X-Twoheads-Role": prompt.role}
        dialect = self.dialect
        body = dialect.body(prompt)
        while (answer := await self._send(self._chat, body, named)).status != 200:
            if answer.status in (400, 422):
                if ALL_THOUGHT in answer.said:
                    return Completion(text="", finish="length", usage=None)
                dialect.learn(answer.said)
                if body != (body := dialect.body(prompt)):
                    continue
            if answer.status == 404 and self._proven:
                raise Retry("unreachable", "no longer serves the model")
            raise self._refusal(answer)
        self._proven = True
        return dialect.settle(read_completion(answer.data), body)

    async def _aside(self, route: str, body: Body | None) -> Aside:
        answer = await self._send(self.access.root(route), body)
        # An outage must not pass for a missing tokenizer: the rough bound would then waste an allowance.
        if answer.status in (429, 500, 502, 503, 504):
            raise self._refusal(answer)
        try:
            return msgspec.json.decode(answer.data, type=Aside) if answer.status == 200 else Aside()
        except msgspec.DecodeError, UnicodeError:
            return Aside()

    async def _send(self, url: URL, body: Body | None = None, named: dict[str, str] | None = None) -> _Answer:
        access = self.access
        try:
            async with self._session.request(
                "POST" if body else "GET",
                url,
                data=msgspec.json.encode(body) if body else None,
                headers=access.headers | named if named else access.headers,
                proxy=access.proxy,
                allow_redirects=False,
            ) as response:
                return _Answer(response.status, response.headers, access.without_keys(await response.read()))
        # aiohttp's own words for these hold the URL, and at times the headers.
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            if error.errno == errno.EMFILE:
                raise Retry("busy", "needs more sockets than this process may open") from None
            raise Retry("unreachable", f"cannot be reached: {_reason(error)}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise Retry("dropped", f"dropped the connection: {type(error).__name__}") from None

    def _refusal(self, answer: _Answer) -> Retry | ModelError:
        return refusal(answer.status, answer.headers, self.access.hide(answer.said), self.access.key_hint)


def _reason(error: OSError) -> str:
    if isinstance(error, aiohttp.ClientSSLError):
        return "TLS failed"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "unknown host"
    return os.strerror(error.errno) if error.errno else "no answer"
