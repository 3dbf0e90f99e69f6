"""Where a model server is and what lets us in. Neither may reach a message, so both are hidden here."""

import base64
import os
import re
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass

from yarl import URL

from twoheads.errors import TwoheadsError

KEY_VARIABLE = "OPENAI_API_KEY"
REAL_SECRET = 16  # A shorter key, such as "EMPTY", may well be a word of an honest reply.


class Key(NamedTuple):
    """An API key, by the variable that holds it."""

    variable: str | None = KEY_VARIABLE
    hint: str = f"Set {KEY_VARIABLE} to one it accepts."

    def read(self) -> str:
        key = os.environ.get(self.variable or "", "").strip()
        if not (key.isascii() and key.isprintable()):
            raise TwoheadsError(f"The API key has a character that no key has. {self.hint}")
        return key


class Access:
    def __init__(self, url: str, key: Key) -> None:
        if re.search(r",\s*https?://", url):
            raise TwoheadsError("One --base-url names one server. Repeat the option for a pool.")
        try:
            given = URL(url.strip() if "://" in url else f"http://{url.strip()}")
        except ValueError:
            given = URL()
        if given.scheme not in ("http", "https") or not given.host:
            raise TwoheadsError("A server's URL looks like http://127.0.0.1:8000/v1. Check --base-url.")
        path = given.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self._base = given.with_user(None).with_path(path, keep_query=True)
        self.name = str(self._base.with_query(None))  # For the user who typed it, at start-up.
        self.key_hint = key.hint

        scheme, token = "Bearer", key.read()
        secrets = [token, given.password or given.user, *given.query.values()]
        if given.user or given.password:
            login = f"{given.user or ''}:{given.password or ''}"
            scheme, token = "Basic", base64.b64encode(login.encode()).decode()
        self.headers = {"Authorization": f"{scheme} {token}"} if token else {}
        self.headers["Content-Type"] = "application/json"
        # Plain HTTP is for servers nearby, which a site's proxy cannot reach.
        self.proxy = (
            getproxies().get("https") if given.scheme == "https" and not proxy_bypass(given.host) else None
        )

        found = sorted(filter(None, {token, *secrets}), key=len, reverse=True)
        self._long = [secret.encode() for secret in found if len(secret) >= REAL_SECRET]
        words = "|".join(map(re.escape, [self.name, *found, f"{given.host}:{given.port}", given.host]))
        self._private = re.compile(rf"(?<![A-Za-z0-9])(?:{words})(?![A-Za-z0-9])")

    def api(self, route: str) -> URL:
        return self._base.with_path(f"{self._base.path}/{route}", keep_query=True)

    def root(self, route: str) -> URL:
        return self._base.with_path(f"{self._base.path.removesuffix('/v1')}/{route}", keep_query=True)

    def without_keys(self, data: bytes) -> bytes:
        for secret in self._long:
            data = data.replace(secret, b"[hidden]")
        return data

    def hide(self, said: str) -> str:
        """A server's own words on one line, without its address or any credential."""
        return self._private.sub("[hidden]", " ".join(said.split()))
