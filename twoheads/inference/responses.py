"""A chat completion, in any of the shapes that servers give it."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from twoheads.bus.messages import Usage
from twoheads.inference.model import Completion
from twoheads.inference.refusals import Retry

Tokens = Annotated[int, Meta(ge=0)] | None

# The server gave up, not the model. DeepSeek's word for it is the long one.
_GIVEN_UP = ("abort", "error", "insufficient_system_resource")


class _Details(Struct, frozen=True):
    cached_tokens: Tokens = None
    reasoning_tokens: Tokens = None


class _Usage(Struct):
    prompt_tokens: Tokens = None
    completion_tokens: Tokens = None
    total_tokens: Tokens = None
    prompt_cache_hit_tokens: Tokens = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


class _Part(Struct):
    type: str = "text"
    text: str | None = None
    thinking: str | list[_Part] | None = None


class _Message(Struct):
    content: str | list[_Part] | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Response(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    usage: _Usage | None = None


_decode = msgspec.json.Decoder(_Response).decode


def read_completion(data: bytes) -> Completion:
    try:
        response = _decode(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Retry("garbled", f"sent a garbled reply: {error}") from None
    message, finish = response.choices[0].message, response.choices[0].finish_reason or "stop"
    if finish in _GIVEN_UP:
        raise Retry("dropped", f"broke a reply off: {finish}")
    reasoning = message.reasoning or message.reasoning_content or ""
    if isinstance(message.content, list):
        reasoning += "".join(_text(part.thinking) for part in message.content)
    return Completion(text=_text(message.content), reasoning=reasoning, finish=finish, usage=_usage(response))


def _text(content: str | list[_Part] | None) -> str:
    if isinstance(content, list):
        return "".join(part.text or "" for part in content if part.type in ("text", "output_text"))
    return content or ""


def _usage(response: _Response) -> Usage | None:
    usage = response.usage
    if not (usage and usage.prompt_tokens and usage.completion_tokens is not None):
        return None
    prompt, completion = usage.prompt_tokens_details, usage.completion_tokens_details
    return Usage(
        usage.prompt_tokens,
        # Some servers count reasoning in the total alone.
        max(usage.completion_tokens, (usage.total_tokens or 0) - usage.prompt_tokens),
        prompt.cached_tokens if prompt else usage.prompt_cache_hit_tokens,
        completion.reasoning_tokens if completion else None,
    )
